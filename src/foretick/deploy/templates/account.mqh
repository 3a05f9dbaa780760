//--- The account. What must survive a restart is kept in the terminal's global variables (F3)

#define FOREVER 1e9

string MemoryName(string what)
{
   string login = IntegerToString(AccountInfoInteger(ACCOUNT_LOGIN));
   return "foretick." + login + "." + IntegerToString(MagicNumber) + "." + what;
}

double Recall(string what, double otherwise)
{
   return GlobalVariableCheck(MemoryName(what)) ? GlobalVariableGet(MemoryName(what)) : otherwise;
}

void Remember(string what, double value) { GlobalVariableSet(MemoryName(what), value); }

// Deposits and withdrawals since the last decision are neither gains nor losses.
void AllowForTransfers()
{
   double equity = Recall("previous_equity", 0);
   double moved = 0;
   if(equity > 0 && HistorySelect((datetime)(Recall("decided_at", 0) + 1), TimeCurrent()))
      for(int i = 0; i < HistoryDealsTotal(); i++)
      {
         ulong deal = HistoryDealGetTicket(i);
         long kind = HistoryDealGetInteger(deal, DEAL_TYPE);
         if(kind == DEAL_TYPE_BALANCE || kind == DEAL_TYPE_CREDIT)
            moved += HistoryDealGetDouble(deal, DEAL_PROFIT);
      }
   Remember("decided_at", (double)TimeCurrent());
   if(moved == 0)
      return;
   double scale = MathMax(equity + moved, 0.0) / equity;
   Remember("day_equity", Recall("day_equity", 0) * scale);
   Remember("peak_equity", Recall("peak_equity", 0) * scale);
   Remember("previous_balance", Recall("previous_balance", 0) + moved);
   Remember("previous_equity", equity + moved);
}

// Call before each decision. Gives the loss limit that halts trading, if any.
string WatchLosses(double day, double equity)
{
   double day_equity = day == Recall("day", 0) ? Recall("day_equity", equity) : equity;
   double peak = MathMax(Recall("peak_equity", 0), equity);
   double halted_until = Recall("halted_until", 0);
   if(MaxDrawdown > 0 && peak - equity >= MaxDrawdown * 0.01 * peak)
      halted_until = FOREVER;
   else if(MaxDailyLoss > 0 && day_equity > 0 && day_equity - equity >= MaxDailyLoss * 0.01 * day_equity)
      halted_until = MathMax(halted_until, day + 1);
   Remember("day", day);
   Remember("day_equity", day_equity);
   Remember("peak_equity", peak);
   Remember("halted_until", halted_until);
   if(halted_until == FOREVER)
      return "the limit on drawdown. To resume, delete the global variables " + MemoryName("*");
   return day < halted_until ? "the limit on the daily loss, until tomorrow" : "";
}

// Lists this symbol's positions, the oldest first: those of our magic number, or all others.
int ListTickets(ulong &tickets[], bool own)
{
   ArrayResize(tickets, 0);
   for(int i = 0; i < PositionsTotal(); i++)
   {
      ulong ticket = PositionGetTicket(i);
      if(ticket == 0 || PositionGetString(POSITION_SYMBOL) != _Symbol)
         continue;
      if((PositionGetInteger(POSITION_MAGIC) == MagicNumber) == own)
      {
         int count = ArrayResize(tickets, ArraySize(tickets) + 1);
         tickets[count - 1] = ticket;
      }
   }
   if(ArraySize(tickets) > 1)
      ArraySort(tickets);
   return ArraySize(tickets);
}

// Selects a position and gives its signed lots: 0 if it is gone.
double SelectLots(ulong ticket)
{
   if(!PositionSelectByTicket(ticket))
      return 0.0;
   double side = PositionGetInteger(POSITION_TYPE) == POSITION_TYPE_BUY ? 1.0 : -1.0;
   return side * PositionGetDouble(POSITION_VOLUME);
}

// All own tickets together, with the tightest of their stops.
void ReadHeld(Stance &held)
{
   ZeroMemory(held);
   ulong tickets[];
   int count = ListTickets(tickets, true);
   for(int i = 0; i < count; i++)
   {
      double lots = SelectLots(tickets[i]);
      if(lots == 0)
         continue;
      double stop = PositionGetDouble(POSITION_SL);
      if(held.stop == 0 || (stop > 0 && lots * (stop - held.stop) > 0))
         held.stop = stop;
      held.take = PositionGetDouble(POSITION_TP);
      held.entry += lots * PositionGetDouble(POSITION_PRICE_OPEN);
      held.lots = Tidy(held.lots + lots);
   }
   if(held.lots != 0)
      held.entry /= held.lots;
}

double HeldLots()
{
   Stance held;
   ReadHeld(held);
   return held.lots;
}

bool ReadMarket(MarketNow &now)
{
   MqlTick tick;
   if(!SymbolInfoTick(_Symbol, tick) || tick.bid <= 0 || tick.ask <= 0)
      return false;
   now.bid = tick.bid;
   now.ask = tick.ask;
   now.equity = AccountInfoDouble(ACCOUNT_EQUITY);
   // Some brokers' tick value is in the wrong currency. A large trade's profit is not, and it
   // loses nothing to rounding.
   double lots = SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_MAX);
   double low = LevelAt(tick.bid, -1, tick.bid / 2);
   double profit = 0;
   if(!OrderCalcProfit(ORDER_TYPE_BUY, _Symbol, lots, low, tick.bid, profit) || profit <= 0)
      return false;
   now.price_value = profit / (lots * (tick.bid - low));
   return SymbolInfoDouble(_Symbol, SYMBOL_VOLUME_STEP) > 0;
}

// The model's account input, at the open of `bar`.
void ReadAccount(datetime bar, const MarketNow &now, double &fields[])
{
   double profit = 0;
   datetime opened = bar;
   ulong tickets[];
   for(int i = ListTickets(tickets, true) - 1; i >= 0; i--)
      if(PositionSelectByTicket(tickets[i]))
      {
         profit += PositionGetDouble(POSITION_PROFIT) + PositionGetDouble(POSITION_SWAP);
         int shift = iBarShift(_Symbol, _Period, (datetime)PositionGetInteger(POSITION_TIME));
         opened = iTime(_Symbol, _Period, shift < 0 ? HISTORY : shift);
      }
   double balance = AccountInfoDouble(ACCOUNT_BALANCE);
   ArrayResize(fields, ACCOUNT_FIELDS);
   fields[0] = HeldLots();
   fields[1] = balance;
   fields[2] = now.equity;
   fields[3] = profit;
   fields[4] = (double)(ModelTime(bar) - ModelTime(opened)) / HOUR_SECONDS;
   fields[5] = Recall("previous_balance", balance);
   fields[6] = Recall("previous_equity", now.equity);
   fields[7] = now.price_value;
   fields[8] = now.ask - now.bid;
}
