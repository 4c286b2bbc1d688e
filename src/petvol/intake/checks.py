"""What to tell the user of each visit: its facts, what differs, and what is left to do."""

from collections.abc import Sequence

from petvol.core.errors import Message, advice
from petvol.intake.baseline import compare_with_baseline
from petvol.intake.checked import CheckedVisit, described
from petvol.intake.entry import Entry
from petvol.intake.header_suv import HeaderScan, check_suv, header_scan
from petvol.intake.namesakes import find_namesakes
from petvol.intake.visits import Visit, share_frame
from petvol.io.listing import ListedSeries

_MOST_CODES = 4


def check_visits(entries: Sequence[Entry]) -> list[CheckedVisit]:
    """Check the entries whose visits were found. They must be in order of date."""
    shown = [e for e in entries if e.visit and (e.is_listed or e.is_main)]
    scans = {entry: scan for entry in shown if (scan := header_scan(entry))}
    baselines = {e.listed_patient: e for e in reversed(entries) if e.cell("time_point")}
    settled = {entry.visit for entry in shown if entry.is_main}
    starts: dict[object, Entry] = {}
    namesakes, checked = find_namesakes(shown), []
    for entry, visit in ((entry, entry.visit) for entry in shown if entry.visit):
        checked.append(result := described(entry, visit))
        _check_arrivals(result, entry, visit)
        if entry.status == "left out":
            continue
        _check_pet(result, entry, visit)
        _check_time_point(result, entry)
        if visit not in settled and "time_point" in entry.pending:
            settled.add(visit)
            what = f"{_why_open(visit.candidates)} The visit is not compared until you choose."
            result.to_do += [_choose(what, visit.candidates)] if visit.candidates else []
        if entry.pet:
            _check_ct(result, entry, visit, entry.pet)
        if scan := scans.get(entry):
            check_suv(result, scan)
            _check_second_export(result, entry, scan, starts)
            baseline = baselines.get(entry.listed_patient) if entry.cell("time_point") else None
            compare_with_baseline(result, scan, scans.get(baseline or entry, scan))
            if baseline and baseline not in scans:
                result.notes.append("The baseline is not in this folder, so it was not compared.")
        if others := namesakes.get(entry):
            result.need(
                result.to_do,
                f"This may be the same patient as {' and '.join(others)}, under another ID.",
                "If so, give their rows the same patient, put yes in",
                advice("$same_patient, and run again."),
            )
    return checked


def _title(series: ListedSeries) -> str:
    kind = "PET" if series.modality == "PT" else series.modality
    return f"{kind} {series.code}" + f" (series {series.number})" * bool(series.number)


def _choose(what: str, series: Sequence[ListedSeries]) -> Message:
    codes = [each.code for each in series if not each.fault]
    listed = " or ".join(codes) if len(codes) <= _MOST_CODES else "and the code of one"
    return Message(what, advice("Run again with $choose"), f"{listed}.")


def _check_arrivals(result: CheckedVisit, entry: Entry, visit: Visit) -> None:
    new = [each for each in visit.candidates if each.code not in entry.candidates]
    if new := [each for each in new if each is not entry.pet and not each.fault]:
        what = f"Another PET has arrived since this visit was {entry.status}."
        result.to_do.append(_choose(what, [*filter(None, [entry.pet]), *new]))


def _check_second_export(
    result: CheckedVisit, entry: Entry, scan: HeaderScan, starts: dict[object, Entry]
) -> None:
    """`starts` gathers each patient's scans by the time of their acquisition."""
    start = scan.pet.acquisitions[0].times.acquisition
    twin = starts.setdefault((entry.listed_patient, start), entry) if start else entry
    if twin.visit is not entry.visit:
        result.to_do.append(
            f"It was acquired at the same moment as {twin.id}, under another study date. "
            "If it is a second export of that scan, delete its row."
        )


def _check_pet(result: CheckedVisit, entry: Entry, visit: Visit) -> None:
    pet, candidates = entry.pet, visit.candidates
    for each in [pet] if pet else candidates:
        if each.fault:
            result.ask_site.append(Message(f"Ask for {_title(each)} again.", each.fault))
        elif each.partial:
            result.ask_site.append(
                f"Ask for the rest of {_title(each)}: it has {each.partial[0]} of its "
                f"{each.partial[1]} slices."
            )
    if entry.status == "no PET":
        result.ask_site.append("This study has no PET. Ask for it, if one was made.")
    elif not (candidates or entry.is_listed):
        result.ask_site.append("Ask for the attenuation-corrected PET series.")
    elif entry.status == "to choose":
        result.to_do.append(_choose(_why_open(candidates), candidates))
    if pet and pet.geometry and pet.geometry.frames > 1 and not entry.cell("frame"):
        frames = f"The PET has {pet.geometry.frames} time frames or gates."
        result.need(result.to_do, frames, advice("Give one in $frame."))
    if twice := [_title(each) for each in visit.series if each.copies]:
        result.notes.append(f"Sent more than once, and used once: {', '.join(twice)}.")
    if split := [_title(each) for each in visit.series if each.fragments and not each.fault]:
        result.notes.append(
            f"Spread over several places, and read as one series: {', '.join(split)}."
        )


def _why_open(candidates: Sequence[ListedSeries]) -> str:
    if len(candidates) == 1:
        return f"The only PET is {'incomplete' if candidates[0].partial else 'dynamic or gated'}."
    found = f"There are {len(candidates)} PET series to choose from."
    if len({each.name for each in candidates}) < len(candidates):
        return f"{found} One series was sent twice, and the copies' headers differ."
    exports = {(each.geometry, each.reconstruction, each.acquisitions) for each in candidates}
    if len(exports) < len(candidates) and not any(each.fault for each in candidates):
        return f"{found} Two have the same headers, so one may be a second export with new UIDs."
    return found


def _check_time_point(result: CheckedVisit, entry: Entry) -> None:
    if entry.arrived_late:
        result.to_do.append(
            "This visit is earlier than one that was already listed. The listed visit keeps its "
            "time point, but its reads must be signed again after the next batch. If this visit "
            "is not part of the trial, delete its row first."
        )
    if not entry.is_listed or entry.cell("time_point") or "time_point" not in entry.pending:
        return
    if earlier := entry.waits_for:
        remedy = (
            "Give that visit a time point, or delete its row, and run again."
            if earlier.is_listed
            else Message(
                "Settle that visit first, or run again with", advice("$skip"), f"{earlier.id}."
            )
        )
        cause = f"It has no time point yet, since the visit of {earlier.id} may be the baseline."
        result.to_do.append(Message(cause, remedy))
    elif not entry.is_main:
        result.notes.append("It is one of several series of its visit, so it has no time point.")
    elif not entry.day:
        result.to_do.append("Its headers have no date. To compare it, give it a time_point.")
    else:
        result.to_do.append(
            "petvol could not name its time point. To compare it, give it a time_point."
        )


def _check_ct(result: CheckedVisit, entry: Entry, visit: Visit, pet: ListedSeries) -> None:
    ct, candidates = entry.ct, visit.ct_candidates(pet)
    if "ct" in entry.pending:
        if not candidates:
            result.ask_site.append("Ask for the CT that goes with this PET.")
        result.ask_site += (
            Message(f"Ask for {_title(each)} again.", each.fault)
            for each in candidates
            if each.fault
        )
        if any(not each.fault for each in candidates):
            result.to_do.append(
                _choose(f"There are {len(candidates)} CT series to choose from.", candidates)
            )
    if ct and not share_frame(ct, pet) and not any(row.flag("ct_aligned") for row in entry.rows):
        result.need(
            result.to_do,
            "The PET and the CT have different frames of reference, so the CT is not shown.",
            advice("If they are from the same examination and aligned, put yes in $ct_aligned."),
        )
    if ct and ct.geometry and ct.geometry.frames > 1 and not entry.cell("ct_phase"):
        result.need(result.to_do, advice("The CT has several phases. Give one in $ct_phase."))
