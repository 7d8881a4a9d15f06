"""The words by which files name things. Every guess from a name starts here."""

import re

# Arrays, in order of preference.
DATA_ARRAYS = ("fea", "x", "data", "features", "samples", "images")
LABEL_ARRAYS = ("gnd", "y", "label", "labels", "class", "classes", "target", "gt", "truth", "truelabel", "truelabels")
GROUP_ARRAYS = ("groups", "group")

# Columns. These match the whole of a name's `key`.
LABEL = re.compile(r"label|class")
LIKELY_LABEL = re.compile(
    r"labels|classes|target|gnd|category|cell[ _.-]?types?|(label|class)[ _.-]?(id|name|index)|.+[ _.-](labels?|class)"
)
POSSIBLE_LABEL = re.compile(r"y|outcome|diagnosis|species|status|type|kind|digit|quality|cluster|activity|response")
GROUP = re.compile(
    r"(group|subj(ect)?|session|scene|person|batch|fold|split|patient|participant|donor|speaker|volunteer)s?"
    r"([ _.-]?(id|no|number|name|#))?"
)
SEQUENCE = re.compile(r"sequences?([ _.-]?(id|no|number|name))?")
PART = re.compile(r"parts?")
STEP = re.compile(r"t|time([ _.-]?(stamp|step))?|(frame|step)([ _.-]?(id|no|number|index))?")
ID = re.compile(
    r"#?sample ?id|id|id[ _.-].*|.*[ _.-]id|(sample|row|patient|image|user|case|cell|record|passenger|customer)id"
)
POSSIBLE_ID = re.compile(
    r"|#|idx|index|no\.?|nr\.?|row|samples?|name|gene|file(name)?|path|unnamed: [\d.]+|level_0|\.\.\.\d+"
)
# Over a first column, these say that rows are measurements and columns are samples.
FEATURE_ID = re.compile(
    r"((hugo|entrez|ensembl)[ _.-]?)?(gene|probe(set)?|transcript|feature|protein|metabolite|clade|taxon|#?otu|asv)s?"
    r"([ _.-]?(id|name|symbol)s?)?|(hugo|entrez|ensembl)[ _.-]?(id|symbol)?|id_ref|mutation[ _.-]?type"
    r"|wave(length|number).*|m/z"
)
# So do such values in it: Ensembl's and Affymetrix's ids, and mutations in their context.
FEATURE_VALUE = re.compile(r"ENS[A-Z]*[GT]\d{6,}(\.\d+)?|\w+_at|[ACGT]\[[CT]>[ACGT]\][ACGT]")
TIME = re.compile(r"year|date|day|time.*")
# Numbers that describe a gene and are no sample's.
LOCUS = re.compile(r"chr(om(osome)?)?|start|end|stop|strand|(gene[ _.-]?)?length")

NO_LABEL = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"))
NO_NUMBER = NO_LABEL | {"none", "-"}

TRAIN, VALIDATION, TEST = "train", "validation", "test"
_SIDES = {
    **dict.fromkeys(("train", "training", "trainset", "trainval", "trn", "tra", "tr", "calibration"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing", "testset", "tst", "tes", "te", "tt", "t10k", "holdout"), TEST),
}


def key(name: str) -> str:
    """A name without its case and its spacing."""
    return " ".join(name.casefold().split())


def side_of(name: str) -> tuple[str, str]:
    """The side of a division that a name states, or "", and the rest of the name: X_train gives ("train", "x")."""
    joints = (
        r"(?<=[a-z])(?=[A-Z])",
        r"^([XYxy])(?=(?i:train|test|val|tr|te)$)",
        r"(train|test|val)(?=\d|(?:labels?|data|images|x|y)$)",
    )
    spaced = re.sub("|".join(joints), lambda found: f"{found[0]} ", name)
    words = re.findall(r"[^\W_]+", spaced.lower())
    found = [word for word in words if word in _SIDES]
    if len({_SIDES[word] for word in found}) != 1:
        return "", name
    return _SIDES[found[0]], "_".join(word for word in words if word not in _SIDES)


def divides(sides: set[str]) -> bool:
    return TRAIN in sides and bool(sides & {VALIDATION, TEST})
