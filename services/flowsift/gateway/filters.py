"""The query parameters by which reviews and labels are searched."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query
from sqlalchemy.orm import Session

from flowsift.gateway.deps import Text
from flowsift.store import classes
from flowsift.store.search import Filter
from flowsift.store.tables import Model


@dataclass
class _Parameters:
    address: Text = None
    port: Annotated[int | None, Query(ge=0, le=65_535)] = None
    label: Text = None
    reason: Text = None
    analyst: Text = None

    def of(self, db: Session, owner: Model) -> Filter:
        class_id = classes.named(db, owner, self.label).id if self.label else None
        return Filter(self.address, self.port, class_id, self.reason, self.analyst)


Search = Annotated[_Parameters, Depends()]
