//--- From a decision to an order: the twin of foretick's own planner. A level of 0 is none

#define SLACK 0.001
#define TOP_UP 1.25

// Signed lots, and prices. A decision has distances for its stop and take; only a position has
// an entry.
struct Stance
{
   double lots;
   double stop;
   double take;
   double entry;
};

struct MarketNow
{
   double bid;
   double ask;
   double price_value; // Account money per lot per 1.0 of price.
   double equity;
};

double TickSize() { return MathMax(SymbolInfoDouble(_Symbol, SYMBOL_TRADE_TICK_SIZE), _Point); }
double LeastLots() { return SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_MIN); }
double StopsDistance() { return (double)SymbolInfoInteger(_Symbol, SYMBOL_TRADE_STOPS_LEVEL) * _Point; }
double Tidy(double lots) { return MathFloor(lots * 1e8 + 0.5) / 1e8; }

// The largest volume up to `lots` that the broker accepts, or 0.
double WholeLots(double lots)
{
   double step = SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_STEP);
   double most = MathMin(lots, SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_MAX));
   double volume = Tidy(MathFloor(most / step + 0.001) * step);
   return volume >= LeastLots() ? volume : 0.0;
}

// The price on the tick grid `distance` from `price`, but no nearer than is allowed.
double LevelAt(double price, double direction, double distance)
{
   if(distance <= 0)
      return 0.0;
   double tick = TickSize();
   double nearest = MathCeil(MathMax(StopsDistance() / tick - SLACK, 1.0));
   double ticks = MathMax(MathFloor(MathMin(distance / tick, 1e12) + 0.5), nearest);
   double level = MathMax(MathFloor(price / tick + 0.5) + direction * ticks, 1.0);
   return NormalizeDouble(level * tick, _Digits);
}

// The limits on lots, spread and risk only ever hold volume back. Gives the one that did, if any.
string LimitOrder(Stance &order, double distance, const Stance &held, const MarketNow &now)
{
   double side = order.lots > 0 ? 1.0 : -1.0;
   double size = MathAbs(order.lots);
   double kept = MathMax(side * held.lots, 0.0);
   double spread = now.ask - now.bid;
   string limit = "";
   if(MaxLots > 0 && size > WholeLots(MaxLots))
   {
      size = WholeLots(MaxLots);
      limit = "the limit on lots";
   }
   if(size > kept && MaxSpread >= 0 && spread > (MaxSpread + SLACK) * _Point)
   {
      size = kept;
      limit = "the limit on the spread";
   }
   if(size > kept && RiskPercent > 0)
   {
      double entry = side > 0 ? now.ask : now.bid;
      double loss = MathMax(side * (entry - order.stop), MathMax(distance, StopsDistance()) + spread);
      if(kept > 0)
         loss = MathMax(loss, side * (held.entry - order.stop));
      double lot_loss = MathMax(loss, TickSize()) * now.price_value + 2 * CommissionPerLot;
      double allowed = order.stop > 0 ? WholeLots(RiskPercent * 0.01 * now.equity / lot_loss) : 0.0;
      if(allowed < size)
      {
         size = allowed < TOP_UP * kept ? kept : allowed;
         limit = "the risk budget";
      }
   }
   order.lots = side * size;
   return limit;
}

// Gives what held the order back, if anything.
string PlanOrder(const Stance &decision, const Stance &held, const MarketNow &now, Stance &order)
{
   ZeroMemory(order);
   double size = WholeLots(MathAbs(decision.lots));
   if(size == 0)
      return decision.lots == 0 ? "" : "the broker's minimum lot";
   double side = decision.lots > 0 ? 1.0 : -1.0;
   double price = side > 0 ? now.bid : now.ask;
   order.lots = side * size;
   order.stop = LevelAt(price, -side, decision.stop);
   order.take = LevelAt(price, side, decision.take);
   if(side * held.lots > 0 && held.stop > 0)
   {
      if(side * (price - held.stop) < StopsDistance() - SLACK * _Point)
      {
         // The broker would refuse any request that repeats a stop so near.
         order = held;
         order.lots = side * MathMin(size, MathAbs(held.lots));
         return "";
      }
      if(order.stop == 0 || side * (order.stop - held.stop) < 0)
         order.stop = held.stop;
   }
   return LimitOrder(order, decision.stop, held, now);
}

// How much of `to_close` one ticket gives. Neither part may fall under the minimum lot.
double TicketShare(double ticket_lots, double to_close)
{
   if(to_close >= ticket_lots)
      return ticket_lots;
   double share = MathMin(to_close, Tidy(ticket_lots - LeastLots()));
   return share >= LeastLots() ? share : 0.0;
}
