"""What people call their columns, as `plain` writes it. Where a list has an order, the first wins."""

import re


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


QUESTION = _words(
    "questionstem question questiontext questions stem query problem prompt goal input inputs instruction"
    " sentence ctx q statement"
)
QUESTION_IF_ALONE = _words("context text premise")
PASSAGE = _words(
    "passage passages passagetext context contexts article paragraph para story premise support background"
    " document scenario text reading dialogue abstract"
)
# These are looser, and count only in a benchmark's own file.
CHAT = _words("messages conversation conversations")
CLAIM = _words("hypothesis claim")  # the question, where a passage stands beside it
BODY = _words("body")  # the passage, where none of the above is there
DOCUMENT = (*_words("content contents"), *BODY, *PASSAGE)  # a text to be placed, which asks nothing
LISTS = _words("items qas problems")  # of the questions on a passage
CHOICES = _words(
    "questionchoices choices options answerchoices answeroptions endings candidates alternatives"
    " targetscores mc1targets multiplechoicetargets contextoptions"
)
ANSWER = _words(
    "answer answerkey answerindex answeridx answerletter answerlabel correct correctanswer correctoption"
    " correctchoice correctindex bestanswer rightanswer gold goldindex goldlabel goldanswer label cop target"
    " finaldecision finalanswer groundtruth answertext"
)
ANSWER_IF_ALONE = _words(
    "answers correctanswers acceptedanswers targets expected expectedanswer expectedoutput ideal output"
    " reference solution key ans a"
)
ALIASES = _words("aliases answeraliases acceptedanswers correctanswers")
ID = _words("id qid questionid itemid uid uuid")
ID_IF_UNIQUE = _words("idx ind index pubid")
GROUP = _words("group subject subjectname category topic domain task")
FAMILY = _words("family")
# Columns that describe an item. No name here is usual for a model's answer or for the key.
TAG = frozenset(GROUP) | frozenset(
    _words(
        "level difficulty difficultylevel gradelevel language lang locale tag tags type types questiontype"
        " problemtype tasktype categories subcategory subjects topics topicname subtopic domains subdomain"
        " subfield discipline subtask subset source src skill skills instructionidlist"
    )
)
METADATA = re.compile(r"(additional|extra|item|sample)?meta(data)?")  # an object, whose fields may be tags
SEVERAL_TAGS = re.compile(r".*(tags|types|categories|subjects|topics|domains|skills|keywords|languages|list)")
VERDICT = _words("correct incorrect wrong pass passed fail failed")

CHOICE = re.compile(
    r"(|option|choice|answer|answeroption|answerchoice|ans|opt|op|sol|solution|ending|hypothesis"
    r"|alternative|candidate|response)([a-z]|[0-9]{1,2})"
)
WRONG = re.compile(
    r"(?:best)?(?:distractor|foil|(?:incorrect|wrong|false)(?:answer|option|choice)?)(s|[a-h]|\d*)"
)
LIKE_A_CHOICE = re.compile(r"(option|choice|distractor|alternative).*|.*(option|choice)s?|[a-j]")
PICTURE = re.compile(r"(image|img|picture|figure|audio|video)s?(\d*|url|path|file)")
# Long or free text that a model is not meant to see.
ASIDE = re.compile(
    r".*(explanation|rationale|reason|solution|comment|remark|note|source|url|feedback|formula|answer|target|meta"
    r"|author|reviewer|difficulty|level|tags|date|canary|id).{0,2}|exp|cot.*|facts|evidence|decomposition"
    r"|.*(analysis|reasoning|justification|derivation|workings?|steps|equations?|proof|licen[cs]e|解析|解释|详解)"
)
