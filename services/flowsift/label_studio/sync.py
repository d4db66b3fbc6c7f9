"""Keeps a project filled, and fetches what its webhook missed."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any

from flowsift.client.gateway import path
from flowsift.client.label_studio import REVIEW, Outcome, Taken
from flowsift.flows.errors import Conflict, NotFound, Unavailable
from flowsift.label_studio import tasks
from flowsift.label_studio.api import LabelStudio
from flowsift.label_studio.project import Project

TURN_SECONDS, RENEW_TURNS, CATCH_UP_TURNS = 5, 6, 60
LEASE_SECONDS = 900
MAX_OPEN = 1_000
_UNTOUCHED = {
    "conjunction": "and",
    "items": [
        {"filter": f"filter:tasks:{column}", "operator": "equal", "type": "Number", "value": 0}
        for column in ("total_annotations", "cancelled_annotations")
    ],
}


@dataclass(frozen=True)
class Sync:
    studio: LabelStudio
    project: Project
    model: str
    size: int
    say: Callable[[str], None]

    def run(self, stop: threading.Event, once: bool) -> None:
        """Waits out an outage of either side, unless it is to run only once."""
        catch_up_turns, behind = CATCH_UP_TURNS if self.project.has_webhook else RENEW_TURNS, False
        for turn in count():
            try:
                if (behind or turn % catch_up_turns == 0) and (fetched := self.catch_up()):
                    self.say(f"changes fetched: {fetched}")
                if added := self.fill(renew=behind or turn % RENEW_TURNS == 0):
                    self.say(f"tasks added: {added}")
                behind = False
            except Unavailable as error:
                if once:
                    raise
                if not behind:
                    self.say(f"{error}. Trying again every {TURN_SECONDS} s")
                behind = True
            if once or stop.wait(TURN_SECONDS):
                return

    def fill(self, renew: bool) -> int:
        """Tops the project up to `size` open tasks. Returns how many it added."""
        gateway, key = self.project.gateway, self.project.id
        query = json.dumps({"filters": _UNTOUCHED})
        found = self.studio.call("GET", "/tasks/", project=key, query=query, page_size=MAX_OPEN)
        ours = [task for task in found["tasks"] if REVIEW in task["data"]]
        held = {task["data"][REVIEW] for task in ours if not renew or self._renew(task)}
        room = self.size - len(held)
        leased = gateway.lease(self.model, room, LEASE_SECONDS) if room > 0 else []
        fresh = [review for review in leased if review.id not in held]
        if fresh or renew:
            classes = gateway.model(self.model).classes
            new = [tasks.task(review, classes) for review in fresh]
            project = self.studio.call("GET", f"/projects/{key}/")
            old = project["label_config"]
            if (config := tasks.config(classes, old)) != old:
                self.studio.call("PATCH", f"/projects/{key}/", {"label_config": config})
            if new:
                self.studio.call("POST", f"/projects/{key}/import", new)
            # Label Studio takes a version's name only once it has a prediction by it.
            if not project["model_version"] and any(task["predictions"] for task in new):
                shown = {"model_version": tasks.MODEL_VERSION}
                self.studio.call("PATCH", f"/projects/{key}/", shown)
        return len(fresh)

    def catch_up(self) -> int:
        """Tells the gateway of each change that it lacks. Returns how many there were."""
        gateway, key = self.project.gateway, self.project.id
        # In this order, an annotation made meanwhile is not mistaken for a deleted one.
        listing = path(self.model, "label-studio", "annotations")
        known = {taken.id: taken for taken in gateway.pages(Taken, listing, project=key)}
        every = {"exportType": "JSON", "download_all_tasks": "true"}
        exported = self.studio.call("GET", f"/projects/{key}/export", **every)
        applied = 0
        for task in exported:
            for each in task["annotations"]:
                had = known.pop(each["id"], None)
                if not had or had.updated_at < datetime.fromisoformat(each["updated_at"]):
                    brief = {"id": task["id"], "data": {REVIEW: task["data"].get(REVIEW)}}
                    applied += self._tell("ANNOTATION_UPDATED", annotation=each | {"task": brief})
        # Clearing out finished tasks takes no label back.
        present = {task["data"].get(REVIEW) for task in exported}
        gone = [{"id": taken.id} for taken in known.values() if taken.review_id in present]
        return applied + (self._tell("ANNOTATIONS_DELETED", annotations=gone) if gone else 0)

    def _renew(self, task: dict[str, Any]) -> bool:
        """Extends the task's lease, or removes it if its review has gone elsewhere."""
        try:
            self.project.gateway.hold(self.model, task["data"][REVIEW], LEASE_SECONDS)
        except Conflict, NotFound:
            # It may have been answered right here, since the list was made.
            now = self.studio.call("GET", f"/tasks/{task['id']}/")
            if not now["annotations"] and not now["drafts"]:
                self.studio.call("DELETE", f"/tasks/{task['id']}/")
            return False
        return True

    def _tell(self, action: str, **content: Any) -> int:
        event = {"action": action, "project": {"id": self.project.id}, **content}
        where = path(self.model, "label-studio")
        outcome = self.project.gateway.call(Outcome, "POST", where, json=event)
        for cause in outcome.ignored:
            self.say(f"ignored {cause}")
        return outcome.applied
