from . import (
    edit as edit,
    formats as formats,
    model as model,
    reading as reading,
    weights as weights,
)
from .accepting import accept as accept, unaccept as unaccept
from .conversations import (
    conversation_paths as conversation_paths,
    is_conversation as is_conversation,
    is_ours_in_conversation as is_ours_in_conversation,
    shared_name as shared_name,
)
from .document import Document as Document, read_file as read_file
from .dropped import Dropped as Dropped, read_dropped as read_dropped
from .dropping import drop as drop
from .erasure_mark import mark_erasure as mark_erasure
from .file_changes import change_files as change_files
from .folders import (
    case_path as case_path,
    case_paths as case_paths,
    require_suites as require_suites,
    suite_names as suite_names,
)
from .labels import (
    FILE_NAME as FILE_NAME,
    Asked as Asked,
    Label as Label,
    Labelled as Labelled,
    LabelledAnswer as LabelledAnswer,
    erase_labels as erase_labels,
    label_lines as label_lines,
    quoted_in as quoted_in,
    read_labels as read_labels,
    rename_labels as rename_labels,
    rewrite_labels as rewrite_labels,
    save_labels as save_labels,
)
from .ledger import LEDGER_FILE as LEDGER_FILE
from .loader import (
    SuiteReader as SuiteReader,
    category_key as category_key,
    category_spellings as category_spellings,
    digest_of as digest_of,
    expect_items as expect_items,
    load_suites as load_suites,
    named_cases as named_cases,
    reload_case as reload_case,
)
from .schema import CASE_SCHEMA as CASE_SCHEMA, SUITE_SCHEMA as SUITE_SCHEMA, modeline as modeline
from .shared import (
    FILE_KEY as FILE_KEY,
    SharedFileError as SharedFileError,
    SharedFiles as SharedFiles,
    as_text as as_text,
    escape as escape,
    is_reference as is_reference,
    references as references,
    shared_names as shared_names,
)
from .slots import fill as fill, split as split
from .suite_writer import (
    SuiteWriter as SuiteWriter,
    harvested_suites as harvested_suites,
    open_suite_for_writing as open_suite_for_writing,
)
from .surrogates import Surrogates as Surrogates, merged as merged, occurring as occurring
from .tasks import task_of as task_of, with_prompt as with_prompt
from .turns import (
    MOST_ACTION_TURNS as MOST_ACTION_TURNS,
    RecordedCall as RecordedCall,
    ToolKind as ToolKind,
    Turn as Turn,
    as_messages as as_messages,
    is_action as is_action,
    is_write as is_write,
    kind_by_evidence as kind_by_evidence,
    kind_of as kind_of,
    with_reads_unconfirmed as with_reads_unconfirmed,
)
from .writing import dump as dump, dump_file as dump_file
