//--- The model's clock is New York's plus seven hours, so that midnight is the rollover

#define HOUR_SECONDS 3600
#define DAY_SECONDS 86400

// The first Sunday on or after a date in the year of `day`. Days count from Thursday 1970.01.01.
long SundayFrom(long day, int month, int date)
{
   MqlDateTime parts;
   TimeToStruct((datetime)(day * DAY_SECONDS), parts);
   parts.mon = month;
   parts.day = date;
   long first = (long)StructToTime(parts) / DAY_SECONDS;
   return first + (10 - first % 7) % 7;
}

// Seconds by which a clock has been put forward for the summer on that day.
long SummerShift(BrokerClock rule, long day)
{
   if(rule == CLOCK_AMERICAN && day >= SundayFrom(day, 3, 8) && day < SundayFrom(day, 11, 1))
      return HOUR_SECONDS;
   if(rule == CLOCK_EUROPEAN && day >= SundayFrom(day, 3, 25) && day < SundayFrom(day, 10, 25))
      return HOUR_SECONDS;
   return 0;
}

long ToUtc(datetime stamp)
{
   long plain = (long)stamp - (long)MathRound(WinterHours * HOUR_SECONDS);
   return plain - SummerShift(SummerTime, plain / DAY_SECONDS);
}

long ModelTime(datetime stamp)
{
   if(SummerTime == CLOCK_UNCHANGED || (SummerTime == CLOCK_AMERICAN && WinterHours == 2))
      return (long)stamp;
   long utc = ToUtc(stamp);
   return utc + 2 * HOUR_SECONDS + SummerShift(CLOCK_AMERICAN, utc / DAY_SECONDS);
}

// The tester does not know UTC, so this holds only on a live chart.
bool IsClockWrong()
{
   double seconds = (double)(ToUtc(TimeTradeServer()) - (long)TimeGMT());
   return SummerTime != CLOCK_UNCHANGED && MathAbs(seconds) > HOUR_SECONDS / 3;
}
