"""MetaTrader's profit and margin, in the account's currency.

`price_value` is the money that one lot gains per 1.0 of price. Lots are signed.
"""

import math
from typing import TypeVar

import numpy as np

from foretick.trading.compiled import jitable
from foretick.trading.terms import Broker, Floats

Values = TypeVar("Values", float, Floats)


@jitable
def in_cents(money: float, broker: Broker) -> float:
    """Rounded as the terminal rounds: halves away from zero."""
    cents = float(np.rint(money * broker.cents + math.copysign(1e-6, money)))
    return cents / broker.cents + 0.0  # Adding zero turns -0.0 into 0.0.


@jitable
def value_at(price: Values, price_value: Values, broker: Broker) -> Values:
    """A pair whose base is the account's currency converts at the deal's own price."""
    return broker.inverse_units / price if broker.inverse_units > 0 else price_value


@jitable
def profit_of(lots: float, entry: float, price: float, price_value: float, broker: Broker) -> float:
    return lots * (price - entry) * value_at(price, price_value, broker)


@jitable
def price_for(
    profit: float, lots: float, entry: float, price_value: float, broker: Broker
) -> float:
    """The price at which `profit_of` gives `profit`."""
    if broker.inverse_units > 0:
        return entry / (1 - profit / (lots * broker.inverse_units))
    return entry + profit / (lots * price_value)


@jitable
def margin_of(lots: Values, price: Values, price_value: Values, broker: Broker) -> Values:
    worth = price * broker.margin_share + broker.margin_fixed
    return abs(lots) * worth * value_at(price, price_value, broker)
