"""What the labels as a whole say: whether they match the articles, and how late they come."""

import logging
from datetime import date, datetime, timedelta

import numpy as np

from copytaster.errors import CopytasterError
from trainer.archive import Archive

log = logging.getLogger(__name__)

FEW_UNMATCHED = 5  # may simply be ahead of their articles
USUAL_DAYS, LONGEST_LAG, ENOUGH_PICKS = 35, 7, 20


def require_matching_labels(archive: Archive, force: bool = False) -> None:
    """Of the labels since the last run that passed. Those older than all articles outlived them, and do not count."""
    total, unmatched, example, latest = archive.ledger.execute(
        """SELECT count(*), total(a.id IS NULL), min(iif(a.id IS NULL, d.id, NULL)), max(d.arrived)
        FROM decisions d LEFT JOIN articles a USING (id)
        WHERE selected IS NOT NULL AND d.arrived > coalesce(
            (SELECT CAST(value AS REAL) FROM facts WHERE name = 'labels matched'),
            (SELECT min(arrived) - 86400 FROM articles), 0
        )"""
    ).fetchone()
    if unmatched:
        (known,) = archive.ledger.execute("SELECT min(id) FROM articles").fetchone()
        report = f"{unmatched:.0f} of {total} new labels match no article: one is for {example!r}, unlike {known!r}"
        if unmatched > max(total / 2, FEW_UNMATCHED - 1) and not force:
            raise CopytasterError(f"{report}. Give labels the articles' ids, or go on with `train --force`")
        log.warning("%s", report)
    if total > 2 * unmatched or (total and force):
        with archive.ledger:
            archive.ledger.execute("REPLACE INTO facts VALUES ('labels matched', ?)", [repr(latest)])


def share_of_picks_arrived(archive: Archive, ended: date) -> dict[date, float]:
    """For each recent day, the share of its picks that have usually come in by its age."""
    newest = max((day for day, summary in archive.days().items() if summary.picks), default=None)
    if newest is None:
        return {}
    # A pick's lag is by its own date, if it has one, or by how long after its article it arrived. Imported history
    # arrives all at once and so has none; an hour covers the import itself.
    rows = archive.ledger.execute(
        """SELECT day, min(max(
            iif(abs(decided - d.arrived) < 0.001, 0, decided),
            crawled + iif(d.arrived - a.arrived > 3600, d.arrived - a.arrived, 0)
        )) FROM articles a CROSS JOIN decisions d USING (id) WHERE day >= ? AND selected GROUP BY id""",
        [str(newest - timedelta(days=USUAL_DAYS))],
    )
    picks = [(date.fromisoformat(day), datetime.fromtimestamp(when, archive.zone).date()) for day, when in rows]
    picks = [(day, made) for day, made in picks if (made - day).days <= LONGEST_LAG]  # later ones are corrections
    now = min(max((made for _, made in picks), default=newest), ended)
    # Young days can only show short lags, so they count only while there are no others.
    settled = [pick for pick in picks if (now - pick[0]).days >= LONGEST_LAG]
    lags = np.array([(made - day).days for day, made in (settled if len(settled) >= ENOUGH_PICKS else picks)])
    if len(lags) < ENOUGH_PICKS:
        return {}
    return {now - timedelta(days=age): max(float((lags <= age).mean()), 0.05) for age in range(LONGEST_LAG)}
