"""The words by which files name the roles of their columns and arrays.

No list of words is ever complete. So these lists name only roles, such as labels and ids, and nothing that a field
measures. A file that uses another word gets a question, and is not read in another way.
"""

import re

# The names of arrays, in order of preference.
DATA_ARRAYS = ("fea", "x", "data", "features", "samples", "images")
LABEL_ARRAYS = ("gnd", "y", "label", "labels", "class", "classes", "target", "gt", "truth", "truelabel", "truelabels")
GROUP_ARRAYS = ("groups", "group")
NAME_ARRAYS = ("sample_names", "names", "ids", "id", "filenames")

# The headings of columns, for `is_named`. A space stands for any joint between two words, as in sample_id or SampleID.
_SUBJECTS = "subj|subject|person|patient|participant|donor|speaker|volunteer"
_THINGS = f"sample|specimen|case|cell|image|file|user|passenger|customer|{_SUBJECTS}"
_NUMBER = "( ?(ids?|no|number|name|index|#))?"
LABEL = re.compile("label|class")
LIKELY_LABEL = re.compile(
    "labels|classes|target|gnd|category|cell ?types?|(label|class) ?(id|name|index)|.+ (labels?|class)"
)
POSSIBLE_LABEL = re.compile("y|outcome|diagnosis|species|status|type|kind|digit|quality|cluster|activity|response")
GROUP = re.compile(f"(group|session|scene|batch|fold|split|{_SUBJECTS})s?{_NUMBER}")
SPLIT_FLAG = re.compile("(is ?)?train(ing)?|is ?test")
SEQUENCE = re.compile(f"sequences?{_NUMBER}")
PART = re.compile("parts?")
STEP = re.compile(f"t|time( ?(stamp|step))?|(frame|step){_NUMBER}")
ID = re.compile(f"id|id .*|.* id|#?(row|record|{_THINGS})id")
POSSIBLE_ID = re.compile(r"#|idx|index|no\.?|nr\.?|row|samples?|name|file ?(name)?|path")
# No heading, or what pandas and R write in place of none.
NAMELESS = re.compile(r"|unnamed: [\d ]+|level 0|\.\.\.\d+")
# As the heading over the row names, these say that each row is a sample.
SAMPLE = re.compile(rf"id|id (no|number)|path|#?samples?\b.*|#?({_THINGS})s?{_NUMBER}|(date|day|year|time(stamp)?)\b.*")
# In a table with its samples in columns, such numbers describe a feature's place or size. They are no sample.
ANNOTATION = re.compile("chr(om(osome)?)?|start|end|stop|strand|(?!wave).*length")

# Cells, in lower case.
NO_LABEL = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"))
NO_NUMBER = NO_LABEL | {"none", "-"}
SUMMARY = re.compile("(grand )?totals?:?|sum|mean|average|median|std|sd|stdev|min|max")

# The sides of a division.
TRAIN = "train"
VALIDATION = "validation"
TEST = "test"
_SIDES = {
    **dict.fromkeys(("train", "training", "trainset", "trainval", "trn", "tra", "tr", "calibration"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing", "testset", "tst", "tes", "te", "tt", "t10k", "holdout"), TEST),
}

_HEADING_JOINT = re.compile(r"(?<=\w)[_.-]+(?=\w)|(?<=[a-z])(?=I[Dd]$)")
_SIDE_JOINT = re.compile(
    r"(?<=[a-z])(?=[A-Z])"  # trainIdx
    r"|^[XYxy](?=(?i:train|test|val|tr|te)$)"  # Xtrain
    r"|(train|test|val)(?=\d|(labels?|data|images|x|y)$)"  # trainlabels
)


def key(name: str) -> str:
    """Return the name in lower case, with single spaces."""
    return " ".join(name.casefold().split())


def is_named(heading: str, *rules: re.Pattern[str]) -> bool:
    """Tell whether the heading fits one of the rules, whatever its case and however its words are joined."""
    words = key(_HEADING_JOINT.sub(" ", heading))
    return any(rule.fullmatch(words) for rule in rules)


def side_of(name: str) -> tuple[str, str]:
    """Return the side of a division that a name states, or "", and the rest of the name.

    X_train gives ("train", "x").
    """
    spaced = _SIDE_JOINT.sub(r"\g<0> ", name)
    words = re.findall(r"[^\W_]+", spaced.lower())
    sides = {_SIDES[word] for word in words if word in _SIDES}
    if len(sides) != 1:
        return "", name
    rest = "_".join(word for word in words if word not in _SIDES)
    return sides.pop(), rest


def divides(sides: set[str]) -> bool:
    """Tell whether these sides make a division: a training set, and a validation or a test set."""
    return TRAIN in sides and (VALIDATION in sides or TEST in sides)
