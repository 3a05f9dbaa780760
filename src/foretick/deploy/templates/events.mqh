//--- One decision a bar, and a few tries to carry it out

#define MOST_TRIES 5

string ModelFault;
datetime SeenBar, SeenAt;
Stance Wanted;
string HaltedBy;
int TriesLeft;
double LotsLeft; // The position after the last try.

// Since trading in the current bar began: a share's daily bar is stamped hours before that.
long SecondsIntoBar()
{
   datetime began = SeenAt;
   datetime minutes[];
   if(MQLInfoInteger(MQL_TESTER) == 0)
      began = CopyTime(_Symbol, PERIOD_M1, SeenBar, TimeCurrent(), minutes) > 0 ? minutes[0] : SeenBar;
   return (long)TimeCurrent() - (long)began;
}

// Why this chart or this account must not be traded at all, if it must not.
string Obstacle()
{
   string chart = _Symbol, wanted = BrokerSymbol;
   StringToUpper(chart);
   StringToUpper(wanted);
   double contract = SymbolInfoDouble(_Symbol, SYMBOL_TRADE_CONTRACT_SIZE);
   if(ModelFault != "")
      return ModelFault;
   if(_Period != RUN_TIMEFRAME)
      return "it needs a chart of " + EnumToString(RUN_TIMEFRAME);
   if(wanted != "" && StringFind(chart, wanted) < 0)
      return "it is for " + BrokerSymbol + ". If your broker calls that " + _Symbol + ", change the input";
   if(_Digits != RUN_DIGITS || MathAbs(contract - RUN_CONTRACT_SIZE) > 1e-6 * RUN_CONTRACT_SIZE)
      return StringFormat("it learned with %d digits and a contract size of %g, not %d and %g. Train it with this broker's symbol",
                          RUN_DIGITS, RUN_CONTRACT_SIZE, _Digits, contract);
   if(MQLInfoInteger(MQL_TESTER) != 0)
      return "";
   if(TerminalInfoInteger(TERMINAL_CONNECTED) == 0)
      return "the terminal is not connected";
   long mode = AccountInfoInteger(ACCOUNT_TRADE_MODE);
   if(mode != ACCOUNT_TRADE_MODE_DEMO && mode != ACCOUNT_TRADE_MODE_CONTEST)
   {
      if(RUN_IS_SYNTHETIC)
         return "it learned from synthetic bars, and never trades real money";
      if(!AllowRealMoney)
         return "this is real money. To trade it, switch on the first input";
      if(!RUN_HAS_EDGE && !AllowWithoutEdge)
         return "no edge was found. To risk real money all the same, switch on the second input";
   }
   if(TerminalInfoInteger(TERMINAL_TRADE_ALLOWED) == 0 || MQLInfoInteger(MQL_TRADE_ALLOWED) == 0)
      return "Algo Trading is switched off";
   if(IsClockWrong())
      return StringFormat("the broker is %.1f hours ahead of UTC. Correct the two clock inputs, or this computer's clock",
                          (double)((long)TimeTradeServer() - (long)TimeGMT()) / HOUR_SECONDS);
   return "";
}

// Why nothing may be sent at this tick, if nothing may.
string Delay(datetime bar, MarketNow &now)
{
   ulong others[];
   bool is_tester = MQLInfoInteger(MQL_TESTER) != 0;
   if(is_tester && !TradeTrainingDates && ModelTime(bar) <= RUN_LEARNED_THROUGH)
      return "it learned from these dates, so a profit here would prove nothing";
   if((long)TimeCurrent() >= (long)bar + PeriodSeconds(_Period) ||
      (!is_tester && SeriesInfoInteger(_Symbol, _Period, SERIES_SYNCHRONIZED) == 0))
      return "the bars are not up to date";
   if(AccountInfoInteger(ACCOUNT_MARGIN_MODE) != ACCOUNT_MARGIN_MODE_RETAIL_HEDGING && ListTickets(others, false) > 0)
      return "this netting account holds another's position in " + _Symbol;
   if(IsWaitingForBroker())
      return "waiting for the broker after the last request";
   if(!ReadMarket(now) || now.equity <= 0)
      return "there is no quote or no equity yet";
   if(now.ask - now.bid > (RUN_SPREAD_POINTS + SLACK) * _Point && SecondsIntoBar() < 60 * SpreadWaitMinutes)
      return "waiting for the spread to come in";
   return "";
}

// Sets `Wanted` and `TriesLeft`, or gives the reason why not.
string Decide(datetime bar, const MarketNow &now)
{
   long times[];
   double bars[];
   double fields[];
   if(!ReadBars(bar, times, bars))
      return "it needs " + IntegerToString(HISTORY) + " closed bars, and the terminal has not loaded them";
   // Claimed in one step, so that a second chart cannot trade the same bar.
   if(!GlobalVariableCheck(MemoryName("bar")))
      Remember("bar", 0);
   double last = Recall("bar", 0);
   if(last >= (double)bar || !GlobalVariableSetOnCondition(MemoryName("bar"), (double)bar, last))
      return "another chart has taken this bar";
   AllowForTransfers();
   ReadAccount(bar, now, fields);
   HaltedBy = WatchLosses((double)(ModelTime(bar) / DAY_SECONDS), now.equity);
   Remember("previous_balance", fields[1]);
   Remember("previous_equity", fields[2]);
   GlobalVariablesFlush();
   if(HaltedBy != "")
      ZeroMemory(Wanted);
   else if(!RunModel(times, bars, fields, Wanted))
      return "the model does not run: " + CodeName(GetLastError());
   else if(!MathIsValidNumber(Wanted.lots + Wanted.stop + Wanted.take))
      return "the model's decision is not a number";
   LastDecision = StringFormat("%s: wants %g lots, stop %.0f and take %.0f points away",
                               TimeToString(bar), Wanted.lots, Wanted.stop / _Point, Wanted.take / _Point);
   LotsLeft = fields[0];
   TriesLeft = MOST_TRIES;
   return "";
}

// Every try is planned afresh, from the position and the quote as they now are.
string CarryOut(const MarketNow &now)
{
   Stance held, order;
   ReadHeld(held);
   if(held.lots != LotsLeft)
   {
      TriesLeft = 0;
      return "A level or a late fill has changed the position. Waiting for the next bar.";
   }
   string limit = PlanOrder(Wanted, held, now, order);
   if(SecondsIntoBar() > ENTRY_SHARE * PeriodSeconds(_Period) && order.lots * (order.lots - held.lots) > 0)
   {
      order.lots = order.lots * held.lots > 0 ? held.lots : 0.0;
      limit = "a start so late in the bar";
   }
   Reply reply = SendOrder(order);
   LotsLeft = HeldLots();
   if(reply == REPLY_CLOSED)
      PauseFor(CLOSED_PAUSE);
   else
      TriesLeft = reply > REPLY_REFUSED ? TriesLeft - 1 : 0;
   if(reply != REPLY_DONE)
      return "The order did not go through: " + LastFailure + ".";
   if(HaltedBy != "")
      return "Halted by " + HaltedBy + ".";
   return StringFormat("Holding %g lots", LotsLeft) + (limit == "" ? "." : ", held back by " + limit + ".");
}

int OnInit()
{
   TriesLeft = 0;
   LastDecision = "No decision yet.";
   // It stays on the chart whatever is wrong, so that the chart can say what.
   ModelFault = LoadModel();
   string reason = Obstacle();
   Show(reason == "" ? "Self-test passed. Waiting for a bar." : "Idle: " + reason + ".");
   return INIT_SUCCEEDED;
}

void OnDeinit(const int reason)
{
   if(ModelHandle != INVALID_HANDLE)
      OnnxRelease(ModelHandle);
   ModelHandle = INVALID_HANDLE;
   Comment("");
}

void OnTick()
{
   datetime bar = iTime(_Symbol, _Period, 0);
   if(bar != SeenBar)
   {
      SeenBar = bar;
      SeenAt = TimeCurrent();
      TriesLeft = 0;
   }
   bool is_new = (double)bar > Recall("bar", 0);
   if(!is_new && TriesLeft == 0)
      return;
   MarketNow now;
   ZeroMemory(now);
   string reason = Obstacle();
   if(reason == "")
      reason = Delay(bar, now);
   if(reason == "" && is_new)
      reason = Decide(bar, now);
   Show(reason == "" ? CarryOut(now) : "Idle: " + reason + ".");
}
