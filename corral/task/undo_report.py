"""What the user is told after an undo or a redo."""

from corral.journal.journal import Journal
from corral.journal.plan import Reasons
from corral.journal.undo import Outcome
from corral.task.changed import Changed
from corral.task.ending import Ending
from corral.task.result import ChangesResult
from corral.text.excerpt import counted, first_few

MOST_NAMED = 20


def report(journal: Journal, outcome: Outcome, verb: str, where_later_work_is: str) -> ChangesResult:
    plan = outcome.plan
    lines = []
    if outcome.dropped:
        lines.append(f"The disk is too full to keep {first_few(outcome.dropped, MOST_NAMED)} for --redo.")
    if not outcome.was_carried_out:
        state = "It is half done; give the same command again" if journal.unfinished else "Nothing was changed"
        lines.append(f"{state}, because of these:{_listed(outcome.failed or plan.conflicts)}")
        if outcome.failed:
            lines.append("Nothing of yours is lost. Mend that, and try again.")
        else:
            lines.append("--force goes ahead all the same.")
        return ChangesResult(Ending.failure("\n".join(lines)), run_id=journal.run_id)

    changed = Changed.of(list(plan.steps.values()))
    lines.insert(0, f"Run {journal.run_id}: {counted(len(changed.files) + changed.ignored, 'file')} {verb}.")
    lines += [f"The packages in {folder} were {verb} too." for folder in changed.installed]
    if plan.merged:
        lines.append(f"Later edits were kept in {first_few(sorted(plan.merged), MOST_NAMED)}.")
    replaced = sorted(plan.later_work - plan.merged)
    if replaced:
        lines.append(f"Later work was affected in {first_few(replaced, MOST_NAMED)}. {where_later_work_is}")
    if plan.skipped:
        lines.append(f"These are left as they are:{_listed(plan.skipped)}")
        lines.append("To try those again, reverse this with --redo or --undo, and repeat it, with --force if need be.")
    ending = Ending()
    if plan.unrecoverable:
        ending = Ending.failure(f"These could not be {verb}:{_listed(plan.unrecoverable)}")
    return ChangesResult(ending, remark="\n".join(lines), run_id=journal.run_id, changed=changed)


def _listed(reasons: Reasons) -> str:
    lines = [f"\n  {name}: {reason}" for name, reason in sorted(reasons.items())]
    if len(lines) > MOST_NAMED:
        lines[MOST_NAMED:] = [f"\n  and {len(lines) - MOST_NAMED} more"]
    return "".join(lines)
