"""What tests of several floors need."""

from foretick.market.synthetic import synthetic_market

# The smallest run that still goes through every stage.
QUICK = {"steps": 20, "device": "cpu"}
QUICK_FLAGS = ("--steps", 20, "--device", "cpu")


def quick_bars(count=1500, seed=0):
    return synthetic_market("random-walk", bars=count, seed=seed).bars


def write_export(bars, path):
    """Save bars as MetaTrader 5 exports them."""
    table = bars[["open", "high", "low", "close"]].copy()
    table.insert(0, "time", bars.index.strftime("%H:%M:%S"))
    table.insert(0, "date", bars.index.strftime("%Y.%m.%d"))
    table["tickvol"] = bars["tick_volume"].astype(int)
    table["vol"] = 0
    table["spread"] = bars["spread"].astype(int)
    table.columns = [f"<{name.upper()}>" for name in table.columns]
    table.to_csv(path, sep="\t", index=False)
    return path
