"""Names for the kinds of array that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]
Days = NDArray[Any]  # datetime64[D]
Times = NDArray[Any]  # datetime64[s], in UTC
