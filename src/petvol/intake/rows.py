"""Deciding which scans get a row, and which of a row's cells may still be filled."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from petvol.core.errors import PetvolError, advice
from petvol.intake.entry import Entry
from petvol.intake.files import ManifestFiles
from petvol.intake.time_points import name_time_points
from petvol.intake.visits import Visit, visits_of
from petvol.io.listing import ListedSeries, pseudonym

PROTOCOLS = ("whole-body", "find")


@dataclass(frozen=True)
class Choices:
    """The user's options, which `write_manifest` describes."""

    choose: Sequence[str] = ()
    prefer: Sequence[str] = ()
    skip: Sequence[str] = ()
    protocol: str | None = None
    all_series: bool = False
    uncorrected: bool = False
    keep_patient_ids: bool = False

    def __post_init__(self) -> None:
        if self.protocol not in (None, *PROTOCOLS):
            raise PetvolError(f"The protocol is {self.protocol!r}. Give whole-body or find.")

    def chosen(self, visit: Visit, modality: str) -> ListedSeries | None:
        named = [s for s in visit.series if s.modality == modality and _has(self.choose, s.code)]
        if len(named) > 1:
            raise PetvolError(
                f"{named[0].code} and {named[1].code} belong to the same visit.",
                advice("Give $choose only one of them."),
            )
        for each in named:
            kind = "not corrected for attenuation" if each.is_uncorrected else each.other_kind
            if reason := f"It is {kind}." if kind else each.fault:
                raise PetvolError(f"{each.code} cannot be chosen.", reason)
        return named[0] if named else None


def _has(codes: Sequence[str], code: str) -> bool:
    return any(each.strip().lower() == code.lower() for each in codes)


def update_entries(
    series: Sequence[ListedSeries], files: ManifestFiles, choices: Choices
) -> list[Entry]:
    """Every entry, by patient and date, with the edits that bring the manifest up to date."""
    visits = visits_of(series)
    entries = files.entries(visits)
    _require_known(choices, series, entries)
    by_visit: dict[Visit | None, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_visit[entry.visit].append(entry)
    patients = _patient_codes(visits, entries, choices.keep_patient_ids)
    protocols = Counter(filter(None, (entry.cell("protocol") for entry in entries)))
    protocol = choices.protocol or max(protocols, key=protocols.__getitem__, default=PROTOCOLS[0])
    for entry in (each for each in entries if not each.rows):
        entry.patient = patients.get(entry.person, entry.patient)
    entries = by_visit[None]
    for visit in visits:
        rows = _VisitRows(visit, by_visit[visit], files, choices)
        rows.update(patients[visit.first.person], protocol)
        entries += rows.entries
    _skip(entries, choices.skip)
    name_time_points(entries)
    order = {code: place for place, code in enumerate(dict.fromkeys(patients.values()))}
    return sorted(entries, key=lambda e: (order.get(e.listed_patient, -1), e.day or date.min))


def _require_known(choices: Choices, series: Sequence[ListedSeries], known: list[Entry]) -> None:
    codes = [each.code for each in series if each.modality in ("PT", "CT")]
    for code in (*choices.choose, *choices.skip):
        if not _has(codes + [entry.id for entry in known if code in choices.skip], code.strip()):
            raise PetvolError(f"No PET or CT has the code {code!r}. Copy it from the listing.")


def _patient_codes(
    visits: Sequence[Visit], entries: Sequence[Entry], keep_ids: bool
) -> dict[tuple[str, str], str]:
    """A patient is called as the manifest calls them, or else as the key does."""
    listed = {entry.person: entry.listed_patient for entry in reversed(entries) if entry.rows}
    keyed = {entry.person: entry.patient for entry in reversed(entries) if entry.patient}
    # Earlier releases kept no issuer, and nor does a key that a user has typed.
    by_id = {entry.person[0]: entry.patient for entry in entries if not entry.candidates}
    codes: dict[tuple[str, str], str] = {}
    taken = {*listed.values(), *keyed.values()}
    for first in (visit.first for visit in visits):
        if (person := first.person) in codes:
            continue
        own_id = keep_ids and first.identity.patient_id
        if not (code := listed.get(person) or own_id or keyed.get(person) or by_id.get(person[0])):
            code = first.patient
            while code in taken:  # an anonymiser gave two patients' studies one UID
                code = pseudonym("P", code)
        taken.add(codes.setdefault(person, code))
    return codes


def _skip(entries: Sequence[Entry], codes: Sequence[str]) -> None:
    for entry in entries if codes else ():
        own = [entry.id, *(series.code for series in (entry.visit.series if entry.visit else ()))]
        if not any(_has(codes, code) for code in own):
            continue
        if entry.rows:
            raise entry.rows[0].error(
                "this visit is in the manifest. To leave it out, delete this row."
            )
        entry.edits, entry.pending, entry.pet, entry.ct = {}, set(), None, None
        entry.candidates |= {each.code for each in (entry.visit.candidates if entry.visit else ())}


@dataclass
class _VisitRows:
    visit: Visit
    entries: list[Entry]
    files: ManifestFiles
    choices: Choices

    def update(self, patient: str, protocol: str) -> None:
        visit, chosen = self.visit, self.choices.chosen(self.visit, "PT")
        if not self.entries:
            self._new_entry(visit.first)
        for entry in self.entries:
            entry.patient = entry.patient or patient
            if not entry.rows and (self.files.manifest.is_new or not entry.key_row):
                entry.pending = {"scan"}
        listed = [entry for entry in self.entries if entry.rows]
        if listed and chosen and not any(entry.pet is chosen for entry in listed):
            entry = max(listed, key=lambda each: bool(each.cell("time_point")))
            entry.pet, entry.edits = chosen, self.files.place(chosen, "scan", "series")
        pet = chosen or visit.pet(self.choices.prefer)
        for each in self._to_add(pet, bool(chosen)):
            entry = self._add(each, patient, protocol)
            entry.pending |= set() if each is pet else {"series"}
        listed = [entry for entry in self.entries if entry.is_listed]
        if not listed and (ct := self.choices.chosen(visit, "CT")):
            raise PetvolError(f"The visit of {ct.code} has no row yet. Choose its PET too.")
        timed = any(entry.cell("time_point") for entry in listed)
        for entry in self.entries:
            if chosen or entry.status not in ("listed", "left out") or not entry.candidates:
                entry.candidates = {each.code for each in visit.candidates or [visit.first]}
            if not entry.is_listed:
                entry.is_main = not listed and entry is self.entries[0]
                continue
            is_last_left = len(listed) == 1 < len(self.entries)
            if is_last_left or (pet and entry.pet is pet):
                entry.pending.discard("series")
            entry.is_main = (
                bool(entry.cell("time_point")) if timed else "series" not in entry.pending
            )
            self._follow(entry, entry.pet, "scan", "series")
            self._fill_ct(entry)

    def _to_add(self, pet: ListedSeries | None, is_chosen: bool) -> Iterator[ListedSeries]:
        """The series that need a row. A row that the user has deleted does not come back."""
        is_open = any("scan" in entry.pending for entry in self.entries)
        is_listed = any(entry.rows for entry in self.entries)
        if pet and not is_listed and (is_open or is_chosen):
            yield pet
        if self.choices.all_series and (is_open or is_listed) and not is_chosen:
            settled = [entry for entry in self.entries if "scan" not in entry.pending]
            known = {e.id for e in settled} | {e.pet.code for e in settled if e.pet}
            uncorrected = [each for each in self.visit.pets if each.is_uncorrected]
            others = self.visit.candidates + uncorrected * self.choices.uncorrected
            yield from (each for each in others if each.code not in known and not each.fault)

    def _new_entry(self, series: ListedSeries) -> Entry:
        self.entries.append(Entry(series.code, series.person, self.visit.day, visit=self.visit))
        return self.entries[-1]

    def _add(self, pet: ListedSeries, patient: str, protocol: str) -> Entry:
        free = [entry for entry in self.entries if not entry.is_listed]
        own = [e for e in free if e.id == pet.code] or [e for e in free if "scan" in e.pending]
        entry = own[0] if own else self._new_entry(pet)
        entry.id, entry.patient, entry.pet = pet.code, patient, pet
        entry.time_point, entry.pending = "", {"time_point", "ct"}
        entry.edits = {"id": pet.code, "patient": patient, "scan_date": self.visit.day}
        entry.edits |= {"protocol": protocol, **self.files.place(pet, "scan", "series")}
        return entry

    def _fill_ct(self, entry: Entry) -> None:
        is_open = "ct" in entry.pending and not entry.cell("ct")
        ct = self.choices.chosen(self.visit, "CT")
        if not ct and is_open and entry.pet:
            ct = self.visit.ct(entry.pet, self.choices.prefer)
        if ct and ct is not entry.ct:
            # What the user has stated of another CT does not hold for this one.
            lapsed = {"ct_aligned": None, "ct_phase": None} if entry.cell("ct") else {}
            entry.ct = ct
            entry.edits |= self.files.place(ct, "ct", "ct_series") | lapsed
        self._follow(entry, entry.ct, "ct", "ct_series")
        if entry.cell("ct"):
            entry.pending.discard("ct")

    def _follow(self, entry: Entry, series: ListedSeries | None, path: str, name: str) -> None:
        """Point a row at its series, if the files have moved or the rest of them has arrived."""
        place = entry.location(path)
        if not (series and isinstance(place, Path)) or path in entry.edits:
            return
        is_a_part = place.resolve() in map(Path.resolve, series.fragments)
        if is_a_part or (series.by_file and place.is_dir()) or not place.exists():
            entry.edits |= self.files.place(series, path, name)
