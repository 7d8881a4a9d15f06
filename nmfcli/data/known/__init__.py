"""The data sets that the product knows by name: what they are, whose they are and where they come from."""

from dataclasses import dataclass, field

RESEARCH = "for research; credit its makers"
ORL = "https://www.cl.cam.ac.uk/research/dtg/attarchive/pub/data/att_faces.zip"
COIL = "https://www.cs.columbia.edu/CAVE/databases/SLAM_coil-20_coil-100/coil-20/coil-20-proc.zip"
YALE_B = "http://www.cad.zju.edu.cn/home/dengcai/Data/YaleB/YaleB_32x32.mat"
CAI = "Deng Cai's data pages at www.cad.zju.edu.cn"
WEIZMANN = "http://www.wisdom.weizmann.ac.il/~vision/VideoAnalysis/Demos/SpaceTimeActions/DB/"
KTH = "http://www.csc.kth.se/cvap/actions/"
KTH_ACTIONS = ("boxing", "handclapping", "handwaving", "jogging", "running", "walking")
UT = "https://cvrc.ece.utexas.edu/SDHA2010/videos/competition_1/"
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
    name: str
    content: str
    terms: str
    citation: str
    # A regular expression for the names of the files or folders that hold it, to search NMF_RAW_DIR with.
    finds: str = ""
    downloads: dict[str, str | None] = field(default_factory=dict)  # address: SHA-256, where one is known
    home: str = ""  # where to ask for a set that can't be downloaded
    size: str | None = "32x32"  # the default; None for all but images


KNOWN = {
    known.name: known
    for known in (
        KnownSet(
            "digits",
            "1,797 handwritten digits, 8 × 8, embedded",
            "CC BY 4.0",
            "Alpaydin and Kaynak 1998, UCI Machine Learning Repository; scikit-learn's copy",
            size="8x8",
        ),
        KnownSet(
            "orl",
            "400 faces of 40 people, 112 × 92",
            "credit AT&T Laboratories Cambridge",
            "Samaria and Harter 1994",
            r"(att|orl)_faces(\.zip|\.tar(\.gz)?)?",
            {ORL: "509d763bd2276aa054d260d7f1000e8be212738134f2f83d8ff13bc2adf1c8ec"},
        ),
        KnownSet(
            "orl-crops",
            "the same 400 faces, aligned and cropped to 32 × 32",
            "credit AT&T Laboratories Cambridge",
            "Samaria and Harter 1994; prepared by Deng Cai",
            r"orl_32x32\.mat",
            home=f"{CAI} (ORL_32x32.mat)",
        ),
        KnownSet(
            "coil20",
            "1,440 views of 20 objects, 128 × 128",
            RESEARCH,
            "Nene, Nayar and Murase 1996",
            r"coil-20-proc(\.zip|\.tar(\.gz)?)?",
            {COIL: "517c5594820eb40066ba0ff6842e7f09392bf7fde849bf9cb9c28445b0f29e88"},
        ),
        KnownSet(
            "yaleb",
            "2,414 faces of 38 people under hard lighting, 32 × 32",
            RESEARCH,
            "Georghiades, Belhumeur and Kriegman 2001; Lee, Ho and Kriegman 2005; prepared by Deng Cai",
            r"yaleb_32x32\.mat",
            {YALE_B: "3fbbda4eb781b9bb28025189677b6727706e114eb0215bbfd718f1f4fcb54b99"},
        ),
        KnownSet(
            "yale",
            "165 faces of 15 people, 32 × 32, with the stored splits that lie beside the file",
            RESEARCH,
            "Belhumeur, Hespanha and Kriegman 1997; prepared by Deng Cai",
            r"yale_32x32\.mat",
            home=f"{CAI} (Yale_32x32.mat)",
        ),
        KnownSet(
            "pie",
            "2,856 faces of 68 people in one pose under changing light, 32 × 32",
            RESEARCH,
            "Sim, Baker and Bsat 2003; prepared by Deng Cai",
            r"pie_pose27\.mat",
            home=f"{CAI} (PIE_pose27.mat)",
        ),
        KnownSet(
            "ar",
            "26 faces each of 100 or 120 people, with sunglasses and scarves",
            "by its makers' permission; may not be redistributed",
            "Martínez and Benavente 1998",
            r"ar([-_ ]?(face|database|crop|\d)[\w -]*)?(\.zip|\.tar(\.gz)?|\.mat)?",
            home="https://www2.ece.ohio-state.edu/~aleix/ARdatabase.html",
        ),
        KnownSet(
            "weizmann",
            "93 clips of 10 actions by 9 people, as masks or as video",
            RESEARCH,
            "Gorelick, Blank, Shechtman, Irani and Basri 2007",
            r"(original|classification)_masks\.mat|weizmann",
            {WEIZMANN + "classification_masks.mat": None},
            size=None,
        ),
        KnownSet(
            "weizmann-composed",
            "216 chains of three Weizmann clips in 12 orders; composed here, not recorded",
            RESEARCH,
            "composed from Gorelick, Blank, Shechtman, Irani and Basri 2007",
            size=None,
        ),
        KnownSet(
            "kth",
            "2,391 clips of 6 actions by 25 people, with the official split",
            "for non-commercial use",
            "Schüldt, Laptev and Caputo 2004",
            r"00sequences\.txt",
            dict.fromkeys([KTH + "00sequences.txt", *(f"{KTH}{action}.zip" for action in KTH_ACTIONS)]),
            size=None,
        ),
        KnownSet(
            "cad120",
            "124 activities by 4 people, as 1,186 labelled sub-activities with 7,530 binary features each",
            RESEARCH,
            "Koppula, Gupta and Saxena 2013; features as packed by N. Hu",
            r"cad120\.npz",
            home="its makers, as cad120.npz with the arrays X, sequence, label, part and subject",
            size=None,
        ),
        KnownSet(
            "ut-interaction",
            "60 clips of 6 interactions in 10 sequences: set 1, or set 2 through --from",
            RESEARCH,
            "Ryoo and Aggarwal 2010",
            r"(ut-interaction_)?segmented_set1(\.zip)?",
            {UT + "ut-interaction_segmented_set1.zip": None},
            size=None,
        ),
        KnownSet(
            "samson",
            "a scene of 95 × 95 pixels in 156 bands, with the spectra of rock, tree and water and their shares",
            RESEARCH,
            "Zhu, Wang, Xiang, Fan and Pan 2014",
            r"samson_1\.mat",
            home="Feiyun Zhu's hyperspectral unmixing data sets (samson_1.mat, with end3.mat beside it)",
            size=None,
        ),
        *(
            KnownSet(
                name,
                f"2,000 handwritten digits, {content}",
                "credit its maker",
                "Duin, Multiple Features, UCI Machine Learning Repository",
                r"handwritten\.mat",
                home="its maker, as handwritten.mat with the arrays fourier, pixel, profile, zer, mor and gnd",
                size=None,
            )
            for name, content in HANDWRITTEN.items()
        ),
        *(
            KnownSet(name, f"{content}; made up, with its truth", "free", "", size=None)
            for name, content in PLANTED.items()
        ),
    )
}
