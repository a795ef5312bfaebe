"""The demo's ratings: the VADER sentiment lexicon (Hutto and Gilbert 2014, MIT), ten raters a word."""

import codecs
from importlib.resources import files

import polars as pl

CREDIT = "Ratings: the VADER lexicon (Hutto and Gilbert 2014), ten people a word, from -4 to 4."

# Slurs, profanity, sexual terms and the abbreviations that spell them, in ROT13 so as not to be read here.
_CRUDE_PARTS = codecs.decode(
    "shpx ^shx fuvg ovgpu onfgneq phag ^pbpx ^qvpx qnza ^penc qbhpur ^snt ^avtt cvff ^cevpx ^fyhg juber "
    "gjng ^jnax ^ergneq ^fulybpx nffubyr (fzneg|jvfr)nff ^ebg?sy wnpxnff onqnff qhzonff ^enc(r|vat|vfg) "
    "zbyrfg znfbpuvf fphzont ^fperj ^fhpx ^yzs ^yz.?nb ^zbeba ^vzorpvy ^vqvbg ^yhangvp sh(one|oo)$ ",
    "rot13",
).split()
_CRUDE_WORDS = codecs.decode(
    "nff gneq gvgf zbsb rssva fhk frkl oybbql uryy nsh osq osr ssf sxz sjo xzhs yzfb zhone aovs asp asj "
    "cvgn fncsh fansh jgs jgu xsl spby fbo czswv wubzs ebsypbcgre ebgsyzsnb ",
    "rot13",
).split()


def lexicon_ratings() -> pl.DataFrame:
    """`text` and `ratings`, for the words that can be shown to anyone. Emoticons are left out too."""
    lines = (files("vaderSentiment") / "vader_lexicon.txt").read_bytes()
    table = pl.read_csv(lines, separator="\t", has_header=False, quote_char=None, infer_schema=False)
    word = pl.col("text")
    return table.select(text=pl.nth(0), ratings=pl.nth(3)).filter(
        word.str.contains("^[a-z]{3,}$")
        & ~word.str.contains("|".join(_CRUDE_PARTS))
        & ~word.is_in(_CRUDE_WORDS)
    )
