from typing import Any

Send = Any
