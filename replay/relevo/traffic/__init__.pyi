from .filters import Filter as Filter, is_model as is_model, matching as matching
from .forgotten import (
    fingerprint as fingerprint,
    forgotten_ids as forgotten_ids,
    mark_forgotten as mark_forgotten,
)
from .index import (
    RECORDS_WORTH_A_BAR as RECORDS_WORTH_A_BAR,
    Index as Index,
    Progress as Progress,
    cores_for as cores_for,
)
from .joins import NONE as NONE, distinct as distinct, scrambled as scrambled
from .reading import (
    NoTraffic as NoTraffic,
    Traffic as Traffic,
    describe_unrecorded as describe_unrecorded,
    open_traffic as open_traffic,
)
from .rows import (
    TOKEN_KINDS as TOKEN_KINDS,
    Column as Column,
    Error as Error,
    Flag as Flag,
    decoded as decoded,
    describe as describe,
)
from .signals import BITS as BITS, IN_ANSWER as IN_ANSWER
from .sites import site_id_for as site_id_for
from .summary import (
    Figures as Figures,
    Line as Line,
    Summary as Summary,
    lines as lines,
    summarize as summarize,
)
from .templates import slots_of as slots_of, template_of as template_of
from .units import Units as Units
