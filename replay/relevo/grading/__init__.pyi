from . import kinds as kinds
from .evidence import (
    SETTLED_SHARE as SETTLED_SHARE,
    Basis as Basis,
    Comparison as Comparison,
    baseline_of as baseline_of,
    failed_to_answer as failed_to_answer,
    group_of as group_of,
    has_only_the_words as has_only_the_words,
    has_other_commentary as has_other_commentary,
    passed as passed,
    passed_checks as passed_checks,
    settle_all as settle_all,
)
from .format_changes import (
    any_format_notes as any_format_notes,
    mark_format_changes as mark_format_changes,
)
from .grader import Subject as Subject, TrialGrader as TrialGrader
from .judging import (
    PaidJudge as PaidJudge,
    judge_request as judge_request,
    judgements as judgements,
    open_judge as open_judge,
    refuse_self_judging as refuse_self_judging,
    same_model as same_model,
)
from .label_scores import (
    PairKey as PairKey,
    distinct_labels as distinct_labels,
    labels_of as labels_of,
    score_labels as score_labels,
    with_labels as with_labels,
)
from .probing import (
    expected_reach as expected_reach,
    tests_content as tests_content,
)
from .questions import (
    Question as Question,
    deciding_grade as deciding_grade,
    pairwise_question as pairwise_question,
    questions_of as questions_of,
)
from .trust import (
    EDITS_PLANTED as EDITS_PLANTED,
    PAIRWISE as PAIRWISE,
    SHARE_TO_CATCH as SHARE_TO_CATCH,
    Doubt as Doubt,
    doubt_about as doubt_about,
    margin_to_meet as margin_to_meet,
    share_caught as share_caught,
)
from .vetting import Vetting as Vetting, edits_to_plant as edits_to_plant
