// The part of MQL5 that the Expert Advisor uses, with the documented signatures and values.
// Whatever concerns the terminal is passed, by name, to a Python object.
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <stdexcept>
#include <string>
#include <vector>

typedef unsigned char uchar;
typedef long datetime;
using std::string;

template <class T> struct Array {
    std::vector<T> items;
    Array() {}
    Array(std::initializer_list<T> values) : items(values) {}
    T &operator[](int index) { return items.at(index); }
    const T &operator[](int index) const { return items.at(index); }
};

extern "C" {
double (*terminal)(const char *name, const char *text, const double *numbers, int count);
char terminal_text[256];
}

template <class... T> double ask(const char *name, const string &text = "", T... values) {
    double numbers[] = {(double)values..., 0};
    return terminal(name, text.c_str(), numbers, sizeof...(values));
}
inline string ask_text(const char *name) { return ask(name), terminal_text; }

// Each family of properties is a type of its own, so that a wrong getter does not compile.
#define FAMILY(type) struct type { const char *name; };
#define PROPERTY(type, name) const type name = {#name};
FAMILY(SymbolDouble) FAMILY(SymbolInteger) FAMILY(AccountDouble) FAMILY(AccountInteger)
FAMILY(PositionDouble) FAMILY(PositionInteger) FAMILY(PositionString) FAMILY(OrderInteger)
FAMILY(OrderString) FAMILY(TerminalInteger) FAMILY(ProgramInteger) FAMILY(SeriesInteger)
PROPERTY(SymbolDouble, SYMBOL_TRADE_TICK_SIZE) PROPERTY(SymbolDouble, SYMBOL_TRADE_CONTRACT_SIZE)
PROPERTY(SymbolDouble, SYMBOL_VOLUME_MIN) PROPERTY(SymbolDouble, SYMBOL_VOLUME_MAX)
PROPERTY(SymbolDouble, SYMBOL_VOLUME_STEP)
PROPERTY(SymbolInteger, SYMBOL_TRADE_STOPS_LEVEL) PROPERTY(SymbolInteger, SYMBOL_FILLING_MODE)
PROPERTY(AccountDouble, ACCOUNT_BALANCE) PROPERTY(AccountDouble, ACCOUNT_EQUITY)
PROPERTY(AccountInteger, ACCOUNT_LOGIN) PROPERTY(AccountInteger, ACCOUNT_TRADE_MODE)
PROPERTY(AccountInteger, ACCOUNT_MARGIN_MODE)
PROPERTY(PositionDouble, POSITION_VOLUME) PROPERTY(PositionDouble, POSITION_PRICE_OPEN)
PROPERTY(PositionDouble, POSITION_SL) PROPERTY(PositionDouble, POSITION_TP)
PROPERTY(PositionDouble, POSITION_PROFIT) PROPERTY(PositionDouble, POSITION_SWAP)
PROPERTY(PositionInteger, POSITION_MAGIC) PROPERTY(PositionInteger, POSITION_TYPE)
PROPERTY(PositionInteger, POSITION_TIME) PROPERTY(PositionString, POSITION_SYMBOL)
PROPERTY(OrderInteger, ORDER_MAGIC) PROPERTY(OrderString, ORDER_SYMBOL)
PROPERTY(TerminalInteger, TERMINAL_CONNECTED) PROPERTY(TerminalInteger, TERMINAL_TRADE_ALLOWED)
PROPERTY(ProgramInteger, MQL_TESTER) PROPERTY(ProgramInteger, MQL_TRADE_ALLOWED)
PROPERTY(SeriesInteger, SERIES_SYNCHRONIZED)
FAMILY(DealInteger) PROPERTY(DealInteger, DEAL_TYPE) FAMILY(DealDouble) PROPERTY(DealDouble, DEAL_PROFIT)

enum ENUM_TIMEFRAMES { PERIOD_M1 = 1, PERIOD_M15 = 15, PERIOD_H1 = 16385, PERIOD_H4 = 16388, PERIOD_D1 = 16408 };
enum ENUM_ORDER_TYPE { ORDER_TYPE_BUY, ORDER_TYPE_SELL };
enum ENUM_ORDER_TYPE_FILLING { ORDER_FILLING_FOK, ORDER_FILLING_IOC, ORDER_FILLING_RETURN };
enum ENUM_TRADE_REQUEST_ACTIONS { TRADE_ACTION_DEAL = 1, TRADE_ACTION_SLTP = 6 };
enum {
    INVALID_HANDLE = -1, INIT_SUCCEEDED = 0, ONNX_DEFAULT = 0, ONNX_NO_CONVERSION = 2,
    POSITION_TYPE_BUY = 0, SYMBOL_FILLING_FOK = 1, SYMBOL_FILLING_IOC = 2,
    ACCOUNT_TRADE_MODE_DEMO = 0, ACCOUNT_TRADE_MODE_CONTEST = 1,
    ACCOUNT_MARGIN_MODE_RETAIL_HEDGING = 2, DEAL_TYPE_BALANCE = 2, DEAL_TYPE_CREDIT = 3,
    TRADE_RETCODE_REQUOTE = 10004, TRADE_RETCODE_PLACED = 10008, TRADE_RETCODE_DONE = 10009,
    TRADE_RETCODE_DONE_PARTIAL = 10010, TRADE_RETCODE_ERROR = 10011, TRADE_RETCODE_TIMEOUT = 10012,
    TRADE_RETCODE_MARKET_CLOSED = 10018, TRADE_RETCODE_PRICE_CHANGED = 10020,
    TRADE_RETCODE_PRICE_OFF = 10021, TRADE_RETCODE_TOO_MANY_REQUESTS = 10024,
    TRADE_RETCODE_NO_CHANGES = 10025, TRADE_RETCODE_LOCKED = 10028, TRADE_RETCODE_FROZEN = 10029,
    TRADE_RETCODE_CONNECTION = 10031, TRADE_RETCODE_POSITION_CLOSED = 10036,
    TRADE_RETCODE_INVALID_CLOSE_VOLUME = 10038,
};

struct MqlRates { datetime time; double open, high, low, close; long tick_volume; };
struct MqlTick { double bid, ask; };
struct MqlDateTime { int year, mon, day, hour, min, sec; };
struct MqlTradeResult { uint retcode; };
struct MqlTradeRequest {
    ENUM_TRADE_REQUEST_ACTIONS action;
    ulong magic, deviation, position;
    string symbol, comment;
    double volume, price, sl, tp;
    ENUM_ORDER_TYPE type;
    ENUM_ORDER_TYPE_FILLING type_filling;
};

#define _Symbol ask_text("symbol_name")
#define _Period ((ENUM_TIMEFRAMES)ask("period"))
#define _Digits ((int)ask("digits"))
#define _Point ask("point")

// The language.
template <class T> void ZeroMemory(T &value) { value = T(); }
template <class T> int ArraySize(const Array<T> &array) { return array.items.size(); }
template <class T> int ArrayResize(Array<T> &array, int size) { return array.items.resize(size), size; }
template <class T> bool ArraySort(Array<T> &array) {
    for (int end = ArraySize(array); end > 1; end--)
        for (int i = 1; i < end; i++)
            if (array[i] < array[i - 1]) std::swap(array[i], array[i - 1]);
    return true;
}
inline double MathAbs(double x) { return fabs(x); }
inline double MathMax(double x, double y) { return x > y ? x : y; }
inline double MathMin(double x, double y) { return x < y ? x : y; }
inline double MathFloor(double x) { return floor(x); }
inline double MathCeil(double x) { return ceil(x); }
inline double MathRound(double x) { return round(x); }
inline bool MathIsValidNumber(double x) { return isfinite(x); }
inline double NormalizeDouble(double x, int digits) { return round(x * pow(10, digits)) / pow(10, digits); }
inline string IntegerToString(long number) { return std::to_string(number); }
inline int StringFind(const string &text, const string &part) { return (int)text.find(part); }
inline bool StringToUpper(string &text) { for (char &c : text) c = toupper(c); return true; }
inline string EnumToString(ENUM_TIMEFRAMES value) { return "PERIOD_" + std::to_string(value); }
inline const char *plain(const string &text) { return text.c_str(); }
template <class T> T plain(T value) { return value; }
template <class... T> string StringFormat(const char *format, const T &...values) {
    char text[1000];
    snprintf(text, sizeof text, format, plain(values)...);
    return text;
}
inline bool TimeToStruct(datetime time, MqlDateTime &parts) {
    tm t = *gmtime(&time);
    parts = {t.tm_year + 1900, t.tm_mon + 1, t.tm_mday, t.tm_hour, t.tm_min, t.tm_sec};
    return true;
}
inline datetime StructToTime(MqlDateTime &parts) {
    tm t = {parts.sec, parts.min, parts.hour, parts.day, parts.mon - 1, parts.year - 1900};
    return timegm(&t);
}
inline string TimeToString(datetime time) {
    char text[32];
    strftime(text, sizeof text, "%Y.%m.%d %H:%M", gmtime(&time));
    return text;
}

// The terminal.
#define GETTER(result, function, family) result function(family id) { return ask("get", id.name); }
GETTER(double, AccountInfoDouble, AccountDouble) GETTER(long, AccountInfoInteger, AccountInteger)
GETTER(int, TerminalInfoInteger, TerminalInteger) GETTER(int, MQLInfoInteger, ProgramInteger)
GETTER(double, PositionGetDouble, PositionDouble) GETTER(long, PositionGetInteger, PositionInteger)
GETTER(long, OrderGetInteger, OrderInteger)
inline double SymbolInfoDouble(string, SymbolDouble id) { return ask("get", id.name); }
inline long SymbolInfoInteger(string, SymbolInteger id) { return ask("get", id.name); }
inline long SeriesInfoInteger(string, ENUM_TIMEFRAMES, SeriesInteger id) { return ask("get", id.name); }
inline string PositionGetString(PositionString) { return ask_text("position_symbol"); }
inline string OrderGetString(OrderString) { return _Symbol; }
inline void Print(string text) { ask("print", text); }
inline void Comment(string text) { ask("show", text); }
inline void Sleep(int milliseconds) { ask("sleep", "", milliseconds); }
inline bool IsStopped() { return false; }
inline int GetLastError() { return ask("last_error"); }
inline void ResetLastError() { ask("reset_error"); }
inline datetime TimeCurrent() { return ask("now"); }
inline datetime TimeTradeServer() { return ask("now"); }
inline datetime TimeGMT() { return ask("utc"); }
inline int PeriodSeconds(ENUM_TIMEFRAMES) { return ask("length"); }
inline datetime iTime(string, ENUM_TIMEFRAMES, int shift) { return ask("time_of", "", shift); }
inline int iBarShift(string, ENUM_TIMEFRAMES, datetime time) { return ask("shift_of", "", time); }
inline int PositionsTotal() { return ask("count_positions"); }
inline ulong PositionGetTicket(int index) { return ask("select_place", "", index); }
inline bool PositionSelectByTicket(ulong ticket) { return ask("select_ticket", "", ticket); }
inline int OrdersTotal() { return ask("working_orders"); }
inline ulong OrderGetTicket(int index) { return index + 1; }
inline bool HistorySelect(datetime from, datetime to) { return ask("select_history", "", from, to), true; }
inline int HistoryDealsTotal() { return ask("count_history"); }
inline ulong HistoryDealGetTicket(int index) { return index + 1; }
inline long HistoryDealGetInteger(ulong ticket, DealInteger id) { return ask("past_deal", id.name, ticket); }
inline double HistoryDealGetDouble(ulong ticket, DealDouble id) { return ask("past_deal", id.name, ticket); }
inline bool GlobalVariableCheck(string name) { return ask("has_variable", name); }
inline double GlobalVariableGet(string name) { return ask("variable", name); }
inline datetime GlobalVariableSet(string name, double value) { return ask("set_variable", name, value); }
inline bool GlobalVariableSetOnCondition(string name, double value, double check) {
    return GlobalVariableCheck(name) && GlobalVariableGet(name) == check && GlobalVariableSet(name, value);
}
inline void GlobalVariablesFlush() { ask("flush"); }
inline bool SymbolInfoTick(string, MqlTick &tick) { return tick = {ask("bid"), ask("ask")}, true; }
inline int CopyRates(string, ENUM_TIMEFRAMES, int start, int count, Array<MqlRates> &rates) {
    rates.items.resize(count);
    return ArrayResize(rates, ask("copy_rates", "", start, count, (long)rates.items.data()));
}
inline int CopyTime(string, ENUM_TIMEFRAMES, datetime, datetime, Array<datetime> &times) {
    return times = {(datetime)ask("first_minute")}, 1;
}
inline bool OrderCalcProfit(ENUM_ORDER_TYPE type, string, double lots, double open, double close, double &profit) {
    return profit = ask("profit", "", type == ORDER_TYPE_BUY ? lots : -lots, open, close), true;
}
inline bool OrderSend(MqlTradeRequest &r, MqlTradeResult &result) {
    double code = ask("send", r.symbol, r.action, r.magic, r.position, r.type, r.volume, r.price, r.sl, r.tp, r.type_filling);
    if (code < 0) throw std::runtime_error("killed");
    result.retcode = code;
    return code >= TRADE_RETCODE_PLACED && code <= TRADE_RETCODE_DONE_PARTIAL;
}

inline long OnnxCreate(string file, uint) { return ask("open_model", file); }
inline long OnnxCreateFromBuffer(const Array<uchar> &bytes, ulong) {
    return ask("load_model", "", (long)bytes.items.data(), ArraySize(bytes));
}
inline bool set_shape(const char *side, long index, const Array<ulong> &shape) {
    return ask("set_shape", side, index, shape[0], ArraySize(shape) > 1 ? shape[1] : 0);
}
inline bool OnnxSetInputShape(long, long index, const Array<ulong> &shape) { return set_shape("input", index, shape); }
inline bool OnnxSetOutputShape(long, long index, const Array<ulong> &shape) { return set_shape("output", index, shape); }
inline bool OnnxRelease(long) { return true; }
#define BUFFER(array) (long)array.items.data(), ArraySize(array)
inline bool OnnxRun(long, ulong, Array<long> &times, Array<double> &bars, Array<double> &account, Array<double> &out) {
    return ask("run_model", "", BUFFER(times), BUFFER(bars), BUFFER(account), BUFFER(out));
}

template <class T> void fill_resource(const Array<T> &array, const char *file) {
    auto &items = const_cast<Array<T> &>(array).items;
    items.resize(ask("resource", file, 0) / sizeof(T));
    ask("resource", file, (long)items.data());
}
