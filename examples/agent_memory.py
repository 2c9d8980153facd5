"""A coding agent's morning: what to recall, what to trust, and what to work on."""

from datetime import UTC, datetime, timedelta

import dwindle

NOW = datetime(2026, 6, 1, 9, tzinfo=UTC)


def days_ago(days: float) -> datetime:
    return NOW - timedelta(days=days)


def recall() -> dwindle.Drawer:
    """Decay: memories fade, unless they are pinned or keep proving useful."""
    decay = dwindle.DecayConfig(half_life_days=30, domain_half_lives={"chat": 2})
    retries = dwindle.Drawer("billing.py must never retry a charge", 0.9, created_at=days_ago(30))
    drawers = [
        dwindle.Drawer("The build is red", 0.9, created_at=days_ago(6), domain="chat"),
        dwindle.Drawer("Commits are in English", 0.5, created_at=days_ago(400), pinned=True),
        retries,
    ]
    for day in (20, 9, 2):
        retries.record_access(now=days_ago(day))

    print("What the agent remembers")
    drawers.sort(key=lambda drawer: drawer.effective_importance(decay, now=NOW), reverse=True)
    for drawer in drawers:
        print(f"  {drawer.effective_importance(decay, now=NOW):.2f}  {drawer.content}")
    return drawers[0]


def trust(memory: dwindle.Drawer) -> float:
    """Confidence: the top memory is only the agent's word until someone confirms it."""
    print("\nHow far it trusts the first, and what a hook does when billing.py is read")
    with dwindle.ConfidenceStore() as store:
        store.add(
            "billing.py",
            "claude_enrich",
            content=memory.content,
            contributor="agent",
            now=memory.created_at,
        )
        alone = store.peek("billing.py", now=NOW)
        confirmed = store.confirm("billing.py", "reviewer", now=NOW)
    for record, basis in ((alone, "on its own word"), (confirmed, "once a reviewer confirms")):
        print(f"  {record.score.value:.2f}  {record.action.name:5}  {basis}")
    return confirmed.score.value


def plan(confidence: float) -> None:
    """Discounting: a fix that rests on the memory is worth as much as the memory is trusted."""
    tracker = dwindle.RewardTracker(rates={"general": 0.2})  # delays are in days
    cleanup = tracker.create_reward("tidy the logs", 40, delay=10)
    fix = tracker.create_reward("make charges safe to retry", 100 * confidence, delay=15)

    print("\nWhat each job is worth today")
    for reward in tracker.most_valuable():
        print(f"  {reward.subjective_value:.1f}  {reward.label}, in {reward.delay:g} days")
    flip = tracker.preference_reversal(cleanup.id, fix.id)
    if flip is not None:
        print(f"In {flip:.1f} days the nearer job will look better, so it commits to the fix now.")


if __name__ == "__main__":
    plan(trust(recall()))
