"""The catalogue of the data sets that are known by name: what they are, whose they are and where they come from.

`readers` says how each is read.
"""

from dataclasses import dataclass, field

RESEARCH_TERMS = "for research; credit its makers"
ORL_URL = "https://www.cl.cam.ac.uk/research/dtg/attarchive/pub/data/att_faces.zip"
COIL_URL = "https://www.cs.columbia.edu/CAVE/databases/SLAM_coil-20_coil-100/coil-20/coil-20-proc.zip"
YALE_B_URL = "http://www.cad.zju.edu.cn/home/dengcai/Data/YaleB/YaleB_32x32.mat"
CAI_PAGES = "Deng Cai's data pages at www.cad.zju.edu.cn"
WEIZMANN_URL = "http://www.wisdom.weizmann.ac.il/~vision/VideoAnalysis/Demos/SpaceTimeActions/DB/"
KTH_URL = "http://www.csc.kth.se/cvap/actions/"
KTH_ACTIONS = ("boxing", "handclapping", "handwaving", "jogging", "running", "walking")
KTH_FILES = ("00sequences.txt", *(f"{action}.zip" for action in KTH_ACTIONS))
UT_URL = "https://cvrc.ece.utexas.edu/SDHA2010/videos/competition_1/"
# Two families of sets, with what each member holds.
HANDWRITTEN = {
    "handwritten": "in five views with 585 features in all",
    "handwritten-profiles": "as a table of 216 correlations with profiles",
}
PLANTED = {
    "planted-mixtures": "300 mixtures of 6 components in 100 features, with even noise",
    "planted-spectra": "200 mixtures of 4 spectra of overlapping peaks at 400 points, with even noise",
    "planted-counts": "400 samples of 96 counts, each from a few of 6 peaked components",
    "planted-cells": "1,000 cells × 600 genes, with programs for 6 types and one that several types share",
}


@dataclass(frozen=True)
class KnownSet:
    """An entry of the catalogue. The field names are keys in the output of `nmf datasets --json`."""

    name: str
    content: str
    terms: str  # of use
    citation: str
    # A regular expression for the names of the files or folders that hold it, to search NMF_RAW_DIR with.
    finds: str = ""
    downloads: dict[str, str | None] = field(default_factory=dict)  # address: SHA-256, where one is known
    home: str = ""  # where to ask for a set that can't be downloaded
    size: str | None = "32x32"  # the default size of its images; None for other samples


KNOWN = {
    known.name: known
    for known in (
        KnownSet(
            "digits",
            content="1,797 handwritten digits, 8 × 8, embedded",
            terms="CC BY 4.0",
            citation="Alpaydin and Kaynak 1998, UCI Machine Learning Repository; scikit-learn's copy",
            size="8x8",
        ),
        KnownSet(
            "orl",
            content="400 faces of 40 people, 112 × 92",
            terms="credit AT&T Laboratories Cambridge",
            citation="Samaria and Harter 1994",
            finds=r"(att|orl)_faces(\.zip|\.tar(\.gz)?)?",
            downloads={ORL_URL: "509d763bd2276aa054d260d7f1000e8be212738134f2f83d8ff13bc2adf1c8ec"},
        ),
        KnownSet(
            "orl-crops",
            content="the same 400 faces, aligned and cropped to 32 × 32",
            terms="credit AT&T Laboratories Cambridge",
            citation="Samaria and Harter 1994; prepared by Deng Cai",
            finds=r"orl_32x32\.mat",
            home=f"{CAI_PAGES} (ORL_32x32.mat)",
        ),
        KnownSet(
            "coil20",
            content="1,440 views of 20 objects, 128 × 128",
            terms=RESEARCH_TERMS,
            citation="Nene, Nayar and Murase 1996",
            finds=r"coil-20-proc(\.zip|\.tar(\.gz)?)?",
            downloads={COIL_URL: "517c5594820eb40066ba0ff6842e7f09392bf7fde849bf9cb9c28445b0f29e88"},
        ),
        KnownSet(
            "yaleb",
            content="2,414 faces of 38 people under hard lighting, 32 × 32",
            terms=RESEARCH_TERMS,
            citation="Georghiades, Belhumeur and Kriegman 2001; Lee, Ho and Kriegman 2005; prepared by Deng Cai",
            finds=r"yaleb_32x32\.mat",
            downloads={YALE_B_URL: "3fbbda4eb781b9bb28025189677b6727706e114eb0215bbfd718f1f4fcb54b99"},
        ),
        KnownSet(
            "yale",
            content="165 faces of 15 people, 32 × 32, with the stored splits that lie beside the file",
            terms=RESEARCH_TERMS,
            citation="Belhumeur, Hespanha and Kriegman 1997; prepared by Deng Cai",
            finds=r"yale_32x32\.mat",
            home=f"{CAI_PAGES} (Yale_32x32.mat)",
        ),
        KnownSet(
            "pie",
            content="2,856 faces of 68 people in one pose under changing light, 32 × 32",
            terms=RESEARCH_TERMS,
            citation="Sim, Baker and Bsat 2003; prepared by Deng Cai",
            finds=r"pie_pose27\.mat",
            home=f"{CAI_PAGES} (PIE_pose27.mat)",
        ),
        KnownSet(
            "ar",
            content="26 faces each of 100 or 120 people, with sunglasses and scarves",
            terms="by its makers' permission; may not be redistributed",
            citation="Martínez and Benavente 1998",
            finds=r"ar([-_ ]?(face|database|crop|\d)[\w -]*)?(\.zip|\.tar(\.gz)?|\.mat)?",
            home="https://www2.ece.ohio-state.edu/~aleix/ARdatabase.html",
        ),
        KnownSet(
            "weizmann",
            content="93 clips of 10 actions by 9 people, as masks or as video",
            terms=RESEARCH_TERMS,
            citation="Gorelick, Blank, Shechtman, Irani and Basri 2007",
            finds=r"(original|classification)_masks\.mat|weizmann",
            downloads={WEIZMANN_URL + "classification_masks.mat": None},
            size=None,
        ),
        KnownSet(
            "weizmann-composed",
            content="216 chains of three Weizmann clips in 12 orders; composed here, not recorded",
            terms=RESEARCH_TERMS,
            citation="composed from Gorelick, Blank, Shechtman, Irani and Basri 2007",
            size=None,
        ),
        KnownSet(
            "kth",
            content="2,391 clips of 6 actions by 25 people, with the official split",
            terms="for non-commercial use",
            citation="Schüldt, Laptev and Caputo 2004",
            finds=r"00sequences\.txt",
            downloads={KTH_URL + file: None for file in KTH_FILES},
            size=None,
        ),
        KnownSet(
            "cad120",
            content="124 activities by 4 people, as 1,186 labelled sub-activities with 7,530 binary features each",
            terms=RESEARCH_TERMS,
            citation="Koppula, Gupta and Saxena 2013; features as packed by N. Hu",
            finds=r"cad120\.npz",
            home="its makers, as cad120.npz with the arrays X, sequence, label, part and subject",
            size=None,
        ),
        KnownSet(
            "ut-interaction",
            content="60 clips of 6 interactions in 10 sequences: set 1, or set 2 through --from",
            terms=RESEARCH_TERMS,
            citation="Ryoo and Aggarwal 2010",
            finds=r"(ut-interaction_)?segmented_set1(\.zip)?",
            downloads={UT_URL + "ut-interaction_segmented_set1.zip": None},
            size=None,
        ),
        KnownSet(
            "samson",
            content="a scene of 95 × 95 pixels in 156 bands, with the spectra of rock, tree and water and their shares",
            terms=RESEARCH_TERMS,
            citation="Zhu, Wang, Xiang, Fan and Pan 2014",
            finds=r"samson_1\.mat",
            home="Feiyun Zhu's hyperspectral unmixing data sets (samson_1.mat, with end3.mat beside it)",
            size=None,
        ),
        *(
            KnownSet(
                name,
                content=f"2,000 handwritten digits, {content}",
                terms="credit its maker",
                citation="Duin, Multiple Features, UCI Machine Learning Repository",
                finds=r"handwritten\.mat",
                home="its maker, as handwritten.mat with the arrays fourier, pixel, profile, zer, mor and gnd",
                size=None,
            )
            for name, content in HANDWRITTEN.items()
        ),
        *(
            KnownSet(name, content=f"{content}; made up, with its truth", terms="free", citation="", size=None)
            for name, content in PLANTED.items()
        ),
    )
}
