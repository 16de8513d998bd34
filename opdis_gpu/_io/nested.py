"""Python values as compact JSON, which is how any format's text holds a list or a struct."""

import json
import math
from typing import Any


def dumped(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, separators=(",", ":"))


def without_nan(value: Any) -> Any:
    """JSON has no NaN, so it becomes null."""
    if isinstance(value, list | tuple):
        return [without_nan(each) for each in value]
    if isinstance(value, dict):
        return {key: without_nan(each) for key, each in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value
