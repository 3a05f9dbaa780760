"""The tester's venue for bars that came from a terminal."""

from dataclasses import replace

import pandas as pd

from foretick.deploy.journal_records import Started
from foretick.trading.conversion import Conversion
from foretick.trading.terms import Floats
from foretick.trading.venue import Venue, build_venue


def venue_of(started: Started, bars: pd.DataFrame, price_values: Floats | float) -> Venue:
    """The terminal's own `price_values` stand in for a cross's conversion bars."""
    bars.attrs["synthetic"] = started.synthetic
    venue = build_venue(bars, started.symbol, started.account, clock=started.clock)
    currency = started.account.currency
    if venue.currency == currency:
        return venue
    note = f"Profit is converted to {currency} at the terminal's tick value"
    rates = price_values / venue.price_value
    return replace(venue, conversion=Conversion(currency, rates, False, note))
