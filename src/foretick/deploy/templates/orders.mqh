//--- From an order to requests. Stops and takes always rest with the broker

#define UNKNOWN_PAUSE 120
#define CLOSED_PAUSE 30

enum Reply { REPLY_DONE, REPLY_REFUSED, REPLY_RETRY, REPLY_CLOSED, REPLY_UNKNOWN };

string LastFailure;

ENUM_ORDER_TYPE_FILLING ChooseFilling()
{
   // The symbol gives a mask of bits, which are not the values that a request takes.
   long mask = SymbolInfoInteger(_Symbol, SYMBOL_FILLING_MODE);
   bool detect = FillingMode == FILLING_DETECT;
   if(detect ? (mask & SYMBOL_FILLING_FOK) != 0 : FillingMode == FILLING_FOK)
      return ORDER_FILLING_FOK;
   if(detect ? (mask & SYMBOL_FILLING_IOC) != 0 : FillingMode == FILLING_IOC)
      return ORDER_FILLING_IOC;
   return ORDER_FILLING_RETURN;
}

// Nothing is sent for that many seconds, even after a restart.
void PauseFor(int seconds)
{
   Remember("paused_until", (double)((long)TimeCurrent() + seconds));
   GlobalVariablesFlush();
}

bool IsWaitingForBroker()
{
   for(int i = 0; i < OrdersTotal(); i++)
      if(OrderGetTicket(i) > 0 && OrderGetInteger(ORDER_MAGIC) == MagicNumber &&
         OrderGetString(ORDER_SYMBOL) == _Symbol)
         return true;
   return (double)TimeCurrent() < Recall("paused_until", 0);
}

Reply Send(MqlTradeRequest &request)
{
   MqlTradeResult result;
   ZeroMemory(result);
   request.symbol = _Symbol;
   request.magic = (ulong)MagicNumber;
   ResetLastError();
   bool is_sent = OrderSend(request, result);
   int code = (int)result.retcode;
   if((is_sent && code == TRADE_RETCODE_DONE) || code == TRADE_RETCODE_NO_CHANGES)
      return REPLY_DONE;
   LastFailure = CodeName(code > 0 ? code : GetLastError());
   Print("The request's result is " + LastFailure);
   switch(code)
   {
      case TRADE_RETCODE_REQUOTE:
      case TRADE_RETCODE_PRICE_CHANGED:
      case TRADE_RETCODE_PRICE_OFF:
      case TRADE_RETCODE_TOO_MANY_REQUESTS:
      case TRADE_RETCODE_POSITION_CLOSED:
      case TRADE_RETCODE_INVALID_CLOSE_VOLUME:
         return REPLY_RETRY;
      case TRADE_RETCODE_MARKET_CLOSED:
      case TRADE_RETCODE_FROZEN:
         return REPLY_CLOSED;
      case 0:
      case TRADE_RETCODE_PLACED:
      case TRADE_RETCODE_DONE:
      case TRADE_RETCODE_DONE_PARTIAL:
      case TRADE_RETCODE_ERROR:
      case TRADE_RETCODE_TIMEOUT:
      case TRADE_RETCODE_LOCKED:
      case TRADE_RETCODE_CONNECTION:
         return REPLY_UNKNOWN;
   }
   return REPLY_REFUSED;
}

// Buys or sells signed `lots`, out of `ticket` if there is one. Only the position proves a deal.
Reply SendDeal(double lots, ulong ticket, double stop, double take)
{
   MqlTick tick;
   if(!SymbolInfoTick(_Symbol, tick))
      return REPLY_RETRY;
   MqlTradeRequest request;
   ZeroMemory(request);
   request.action = TRADE_ACTION_DEAL;
   request.type = lots > 0 ? ORDER_TYPE_BUY : ORDER_TYPE_SELL;
   request.volume = MathAbs(lots);
   request.price = lots > 0 ? tick.ask : tick.bid;
   request.position = ticket;
   request.sl = stop;
   request.tp = take;
   request.deviation = (ulong)SlippagePoints;
   request.type_filling = ChooseFilling();
   request.comment = "foretick";

   double expected = Tidy(HeldLots() + lots);
   PauseFor(UNKNOWN_PAUSE); // First, in case the terminal dies before the reply.
   Reply reply = Send(request);
   if(reply == REPLY_DONE || reply == REPLY_UNKNOWN)
   {
      for(int i = 0; i < 30 && HeldLots() != expected && !IsStopped(); i++)
         Sleep(100);
      if(HeldLots() != expected)
         return REPLY_UNKNOWN;
      reply = REPLY_DONE;
   }
   PauseFor(0);
   return reply;
}

// Closes what is on the wrong side or too much, the oldest ticket first, then opens what is missing.
Reply SendDeals(const Stance &order)
{
   ulong tickets[];
   int count = ListTickets(tickets, true);
   double kept = 0;
   for(int i = 0; i < count; i++)
   {
      double lots = SelectLots(tickets[i]);
      if(lots * order.lots > 0)
         kept = Tidy(kept + MathAbs(lots));
   }
   double excess = Tidy(kept - MathAbs(order.lots));
   for(int i = 0; i < count; i++)
   {
      double lots = SelectLots(tickets[i]);
      double share = MathAbs(lots);
      if(lots * order.lots > 0)
      {
         share = TicketShare(share, excess);
         excess = Tidy(excess - share);
      }
      Reply reply = share > 0 ? SendDeal(lots > 0 ? -share : share, tickets[i], 0, 0) : REPLY_DONE;
      if(reply != REPLY_DONE)
         return reply;
   }
   double missing = Tidy(MathAbs(order.lots) - kept);
   if(missing <= 0 || missing < LeastLots())
      return REPLY_DONE;
   return SendDeal(order.lots > 0 ? missing : -missing, 0, order.stop, order.take);
}

Reply SendLevels(const Stance &order)
{
   Reply worst = REPLY_DONE;
   ulong tickets[];
   int count = ListTickets(tickets, true);
   for(int i = 0; i < count; i++)
   {
      if(SelectLots(tickets[i]) * order.lots <= 0)
         continue;
      double moved = MathAbs(PositionGetDouble(POSITION_SL) - order.stop) +
                     MathAbs(PositionGetDouble(POSITION_TP) - order.take);
      if(moved < _Point / 2)
         continue;
      MqlTradeRequest request;
      ZeroMemory(request);
      request.action = TRADE_ACTION_SLTP;
      request.position = tickets[i];
      request.sl = order.stop;
      request.tp = order.take;
      Reply reply = Send(request);
      if(reply > worst)
         worst = reply;
   }
   return worst;
}

Reply SendOrder(const Stance &order)
{
   LastFailure = "no such position has appeared";
   Reply deals = SendDeals(order);
   if(deals > REPLY_REFUSED)
      return deals;
   // What is held gets its new levels even if the broker refused to add to it.
   Reply levels = SendLevels(order);
   Stance held;
   ReadHeld(held);
   if(levels == REPLY_REFUSED && order.stop > 0 && held.stop == 0)
   {
      Print("The broker refuses the stop, so the position is closed.");
      Stance flat;
      ZeroMemory(flat);
      deals = SendDeals(flat);
   }
   return levels > deals ? levels : deals;
}
