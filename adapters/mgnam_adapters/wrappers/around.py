"""A method around another, which says of itself what that one says."""

from mgnam_adapters.contract import Adapter

STATED = (
    "params",
    "defaults",
    "search_space",
    "libraries",
    "claims",
    "transparency",
    "losses",
    "takes_offset",
    "takes_fold",
)


class Around(Adapter):
    def __init__(self, inner: Adapter) -> None:
        self.inner = inner
        vars(self).update({name: getattr(inner, name) for name in STATED})

    def warm_up(self) -> None:
        self.inner.warm_up()
