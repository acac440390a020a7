"""What the steps that hold a plan share: they agree with it on the neighbouring relation."""

from collections.abc import Sequence
from dataclasses import replace

from symdp.errors import InputError
from symdp.mechanisms.base import Composable, Mechanism, Plan, as_plan, compose, read_relation
from symdp.numeric.exact import shown


class AroundPlan(Mechanism):
    """A subclass has the plan inside it, ``mechanisms``, as its first field."""

    any_relation = True
    mechanisms: Plan

    def _hold(
        self, mechanisms: Composable | Sequence[Composable], relation: object, **parameters: object
    ) -> None:
        """Set the fields. The relation is the one that the step or its plan states, if either does."""
        plan = compose(*mechanisms) if isinstance(mechanisms, list | tuple) else as_plan(mechanisms)  # type: ignore[arg-type]
        stated = plan.relation if any(step.relation for step, _ in plan.steps) else None
        if relation is not None and stated not in (None, read_relation(relation)):
            raise InputError(
                f"relation = {shown(relation)} is not that of the mechanisms, {stated}. Give only one."
            )
        if stated is None and relation is not None:
            plan = _under(plan, read_relation(relation))
        self._set(stated or relation, mechanisms=plan, **parameters)
        self.check_relation(self.relation or plan.relation)

    def under(self, relation: str) -> Mechanism:
        held = _under(self.mechanisms, relation)
        return self if held is self.mechanisms else replace(self, mechanisms=held)  # type: ignore[call-arg]

    def check_relation(self, relation: str) -> None:
        for step, _ in self.mechanisms.steps:
            step.check_relation(relation)


def _under(plan: Plan, relation: str) -> Plan:
    """The steps as a plan with this relation holds them: the plan itself, if that changes none."""
    steps = tuple((step.under(relation), count) for step, count in plan.steps)
    return plan if steps == plan.steps else Plan(steps)
