"""Which assets and aliases exist, which of them are active, and which Dags wait for each."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from dexaflow.engine.automation.dag_warnings import DagWarnings, WarningKind
from dexaflow.engine.memory.world import World
from dexaflow.model.assets import (
    Asset,
    AssetAlias,
    AssetAll,
    AssetAny,
    AssetCondition,
    AssetKey,
    AssetLink,
    AssetNameRef,
    AssetUriRef,
    links_of,
)
from dexaflow.model.lineage import (
    AliasMember,
    AliasRecord,
    AssetRecord,
    AssetRole,
    AssetUse,
    StoredAssets,
)
from dexaflow.model.listeners import AliasCreated, AssetCreated, AssetNews
from dexaflow.model.spec import DagSpec

Topic = AssetKey | AssetNameRef | AssetUriRef | str
"""What a schedule can name. A plain string is an alias."""

_Place = tuple[int, AssetRole, str]


def declarations(spec: DagSpec) -> Iterator[tuple[AssetLink, AssetRole, str]]:
    """Each mention of an asset in a Dag, with the task that it is on."""
    for link in links_of(spec.timetable.asset_condition):
        yield link, AssetRole.SCHEDULE, ""
    for task in spec.tasks:
        yield from ((link, AssetRole.INLET, task.task_id) for link in task.inlets)
        yield from ((link, AssetRole.OUTLET, task.task_id) for link in task.outlets)


class AssetRegistry:
    def __init__(
        self,
        world: World,
        warnings: DagWarnings,
        stored: StoredAssets,
        tell: Callable[[AssetNews], None],
    ) -> None:
        self._world = world
        self._tell = tell
        self._warnings = warnings
        self.by_id = {asset.id: asset for asset in stored.assets}
        self.by_key = {asset.key: asset for asset in stored.assets}
        self.aliases = {alias.name: alias for alias in stored.aliases}
        self._active: dict[Topic, AssetRecord] = {
            ref: asset for asset in stored.assets if asset.is_active for ref in _refs(asset)
        }
        self._members: defaultdict[int, set[int]] = defaultdict(set)
        for member in stored.members:
            self._members[member.alias_id].add(member.asset_id)
        self._attached = {member.asset_id for member in stored.members}
        self._uses: defaultdict[str, dict[_Place, AssetUse]] = defaultdict(dict)
        self._users: defaultdict[int, set[str]] = defaultdict(set)
        for use in stored.uses:
            self._uses[use.dag_id][use.asset_id, use.role, use.task_id] = use
            self._users[use.asset_id].add(use.dag_id)
        self._blocked = {
            asset.id for asset in stored.assets if self._is_wanted(asset) and not asset.is_active
        }
        self._listeners: defaultdict[Topic, set[str]] = defaultdict(set)
        self._topics: dict[str, list[Topic]] = {}

    # What Dags declare

    def declare(self, dag_id: str, spec: DagSpec | None) -> None:
        """Take the Dag's assets from this spec, or from none."""
        places: dict[_Place, None] = {}
        for link, role, task_id in declarations(spec) if spec else ():
            if isinstance(link, Asset):
                if link.key not in self.by_key:
                    self._tell(AssetCreated(link))
                places[self._describe(link).id, role, task_id] = None
            elif isinstance(link, AssetAlias):
                if link.name not in self.aliases:
                    self._tell(AliasCreated(link))
                self.alias(link.name, link.group)
        uses = self._uses[dag_id]
        touched = {asset_id for asset_id, _, _ in (*uses, *places)}
        for place in uses.keys() - places.keys():
            self._world.changes.delete(uses.pop(place))
        for place in places.keys() - uses.keys():
            asset_id, role, task_id = place
            uses[place] = AssetUse(
                asset_id=asset_id,
                dag_id=dag_id,
                role=role,
                task_id=task_id,
                created_at=self._world.now,
            )
            self._world.save(uses[place])
        for asset_id in touched:
            self._users[asset_id].discard(dag_id)
        for asset_id, _, _ in places:
            self._users[asset_id].add(dag_id)
        self._settle(touched, dag_id)

    def listen(self, dag_id: str, condition: AssetCondition | None) -> None:
        for topic in self._topics.pop(dag_id, ()):
            self._listeners[topic].discard(dag_id)
        self._topics[dag_id] = [_topic(link) for link in links_of(condition)]
        for topic in self._topics[dag_id]:
            self._listeners[topic].add(dag_id)

    def alias(self, name: str, group: str | None = None) -> AliasRecord:
        if not (alias := self.aliases.get(name)):
            alias = self.aliases[name] = AliasRecord(id=len(self.aliases) + 1, name=name)
            self._world.save(alias)
        if group is not None and group != alias.group:
            alias.group = group
            self._world.save(alias)
        return alias

    def attach(self, declared: Asset, aliases: Iterable[str]) -> AssetRecord:
        """A task may attach an asset to an alias that no file declares."""
        asset = self.by_key.get(declared.key) or self._describe(declared)
        for name in aliases:
            alias = self.alias(name)
            if asset.id not in self._members[alias.id]:
                self._members[alias.id].add(asset.id)
                self._world.save(AliasMember(alias.id, asset.id))
        if asset.id not in self._attached:
            self._attached.add(asset.id)
            self._settle({asset.id})
        return asset

    # Look-ups

    def active(self, link: AssetKey | AssetNameRef | AssetUriRef) -> AssetRecord | None:
        return self._active.get(link)

    def updatable(self, link: AssetKey | AssetNameRef | AssetUriRef) -> AssetRecord | None:
        """Also one that only broken files declare, since their tasks may still be running."""
        asset = self.by_key.get(link) if isinstance(link, AssetKey) else self.active(link)
        return asset if asset and not self._rival(asset) else None

    def resolve(self, link: AssetLink) -> Collection[int]:
        """The ids of the assets that it stands for at present."""
        if isinstance(link, AssetAlias):
            return self._members[self.aliases[link.name].id] if link.name in self.aliases else ()
        asset = self.by_key.get(link.key) if isinstance(link, Asset) else self._active.get(link)
        return (asset.id,) if asset else ()

    def assets_of(self, condition: AssetCondition | None) -> set[int]:
        return {asset_id for link in links_of(condition) for asset_id in self.resolve(link)}

    def is_met(self, condition: AssetCondition, updated: Collection[int]) -> bool:
        match condition:
            case AssetAll(operands):
                return all(self.is_met(operand, updated) for operand in operands)
            case AssetAny(operands):
                return any(self.is_met(operand, updated) for operand in operands)
            case _:
                return any(asset_id in updated for asset_id in self.resolve(condition))

    def listeners(self, asset: AssetRecord, aliases: Iterable[str] = ()) -> list[str]:
        """The Dags that are scheduled on an event of this asset, sent through these aliases."""
        topics = (*_refs(asset), *aliases)
        return sorted({dag_id for topic in topics for dag_id in self._listeners.get(topic, ())})

    def _describe(self, declared: Asset) -> AssetRecord:
        now = self._world.now
        details = declared.group, declared.extra, tuple(it.name for it in declared.watchers)
        if not (asset := self.by_key.get(declared.key)):
            # Assets are never deleted, so their count gives a new id.
            asset = AssetRecord(
                id=len(self.by_id) + 1,
                name=declared.name,
                uri=declared.uri,
                created_at=now,
                updated_at=now,
            )
            self.by_id[asset.id] = self.by_key[asset.key] = asset
        elif (asset.group, asset.extra, asset.watchers) == details:
            return asset
        (asset.group, asset.extra, asset.watchers), asset.updated_at = details, now
        self._world.save(asset)
        return asset

    # Which are active

    def _is_wanted(self, asset: AssetRecord) -> bool:
        return bool(self._users.get(asset.id)) or asset.id in self._attached

    def _settle(self, touched: set[int], *dag_ids: str) -> None:
        """Retire the assets that nothing wants, and give their names to those that were waiting."""
        assets = [self.by_id[asset_id] for asset_id in sorted(touched | self._blocked)]
        warned = {dag_id for asset_id in self._blocked for dag_id in self._users[asset_id]}
        for asset in assets:
            if asset.is_active and not self._is_wanted(asset):
                self._set_active(asset, False)
        self._blocked = set()
        for asset in filter(self._is_wanted, assets):
            if self._rival(asset):
                self._blocked.add(asset.id)
                warned.update(self._users[asset.id])
            elif not asset.is_active:
                self._set_active(asset, True)
        for dag_id in warned.union(dag_ids):
            self._warnings.set(dag_id, WarningKind.ASSET_CONFLICT, self._conflicts(dag_id))

    def _set_active(self, asset: AssetRecord, active: bool) -> None:
        asset.is_active = active
        self._world.save(asset)
        for ref in _refs(asset):
            if active:
                self._active[ref] = asset
            else:
                del self._active[ref]

    def _rival(self, asset: AssetRecord) -> AssetRecord | None:
        holders = (self._active.get(ref) for ref in _refs(asset))
        return next((holder for holder in holders if holder and holder is not asset), None)

    def _conflicts(self, dag_id: str) -> str | None:
        lines = [
            f"The asset {asset.name!r} ({asset.uri}) is not active, because the asset "
            f"{rival.name!r} ({rival.uri}) has its name or its URI. Make the two agree."
            for asset in map(self.by_id.__getitem__, sorted(self._blocked))
            if dag_id in self._users[asset.id] and (rival := self._rival(asset))
        ]
        return "\n".join(lines) or None


def _refs(asset: AssetRecord) -> tuple[Topic, ...]:
    return asset.key, AssetNameRef(asset.name), AssetUriRef(asset.uri)


def _topic(link: AssetLink) -> Topic:
    if isinstance(link, Asset):
        return link.key
    return link.name if isinstance(link, AssetAlias) else link
