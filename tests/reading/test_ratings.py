"""Scales, items, raters and repeats."""

import krippendorff
import numpy as np
import polars as pl
import pytest

from dissensus import DissensusError, DissensusWarning, Scale, read
from dissensus.reading import receipt_lines

pytestmark = pytest.mark.usefixtures("flags")

HEADER = "item,text,rater,rating\n"
WORDED = [["low", "medium"], ["medium", "Medium"], ["medium", "high"], ["high", "high"], ["low", "low "]]


@pytest.mark.parametrize("panel", [WORDED, WORDED[::-1]])
def test_words_need_a_declared_order(panel):
    frame = pl.DataFrame({"ratings": panel})
    with pytest.raises(DissensusError, match="--scale"):
        read(frame)
    counts = read(frame, scale="low, medium, high").counts
    assert krippendorff.alpha(value_counts=counts, level_of_measurement="ordinal") == pytest.approx(0.7)
    assert not read(frame, nominal=True).scale.ordered


@pytest.mark.parametrize(
    ("labels", "options", "levels"),
    [
        (["1", "2", "5"], {}, "1 2 3 4 5"),
        (["0", "50", "100.0"], {}, "0 50 100"),
        (["\u22121", "+1", "\uff10"], {}, "-1 0 1"),
        (["2", "2"], {}, "2"),
        (["TRUE", "false"], {}, "false true"),
        (["Yes", "no"], {}, "no yes"),
        (["1", "2", "N/A", "None", "-9.0"], {"missing": -9}, "1 2"),
        (["None", "mild", "n/a"], {"nominal": True}, "mild None"),
        (["2", "3"], {"scale": "1..4"}, "1 2 3 4"),
        (["3", "18.2", "99"], {"round_to": 20, "missing": 99}, "0 20"),
        (["1", "49", "100"], {"round_to": 10}, "0 10 20 30 40 50 60 70 80 90 100"),
        (["60"], {"round_to": 25, "scale": "0..100"}, "0 25 50 75 100"),
        (["never"], {"scale": "never,sometimes,always"}, "never sometimes always"),
    ],
)
def test_the_scale(labels, options, levels):
    assert read(pl.DataFrame({"text": "a", "rating": labels}), **options).scale.levels == tuple(
        levels.split()
    )


def test_camps_reach_the_scale():
    assert read(pl.DataFrame({"ratings": [[1, 2, 3, 4, 5]]}), camps="1,4").scale.camp_bounds == (1, 3)


@pytest.mark.parametrize("size", [3_000, 30_000])
def test_continuous_scores_are_refused_with_how_to_bin(size):
    with pytest.raises(DissensusError, match="Bin continuous scores"):
        read(pl.DataFrame({"ratings": [[n / size, n / size + 0.01] for n in range(size)]}))


@pytest.mark.parametrize(
    ("last", "options", "message"),
    [
        ("7", {"scale": "1,2,3"}, "row 7: the rating '7' is not on the scale"),
        ("two", {}, "row 7: the rating 'two' is not a number"),
        ("-99", {}, "--missing -99. See -99 at .*row 7"),
    ],
)
def test_a_stray_rating_names_its_row_as_a_spreadsheet_shows_it(save, last, options, message):
    path = save(f'My study\ntext,rating\n"two\nlines",1\n\nb,1\nb,2\nc,{last}\n')
    with pytest.raises(DissensusError, match=message):
        read(path, **options)


def test_texts_and_ids_are_taken_as_written(save):
    ratings = read(save(HEADER + "007,None,u,1\n7,NA,u,2\n8,null,u,1\n"))
    assert ratings.items.select("item", "text").rows() == [("007", "None"), ("7", "NA"), ("8", "null")]


def test_without_ids_an_item_is_its_text_and_context(save):
    ratings = read(save("text,context,rating\ncafé,x,1\ncafe\u0301 ,x,2\ncafé,y,1\n"))
    assert ratings.items.rows() == [("1", "café", "x"), ("3", "café", "y")]


def test_one_id_with_two_texts_names_both_rows(save):
    first, second = save(HEADER + "1,a,u,1\n2,b,u,1\n", "a.csv"), save(HEADER + "2,c,u,1\n", "b.csv")
    with pytest.raises(DissensusError, match=r"a\.csv, row 3 and .*b\.csv, row 2"):
        read([first, second])
    assert len(read([first, second], item="text")) == 3


def test_a_text_may_be_written_once_or_retyped(save):
    ratings = read(save(HEADER + "1,,u,1\n1,it's so,v,1\n1,it\u2019s\u00a0so ,w,2\n2,b,u,1\n"))
    assert ratings.items["text"].to_list() == ["it's so", "b"]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("item,rating\nsame,1\nsame,2\n", "only one item"),
        ("item,rating\n1,1\n2,1\n,2\n", "Dropped 1 rating with no item id. The first is at .*row 4"),
        ("item,rater,rating\n1,Ana,1\n2,ana,2\n", "other spellings of an earlier one. They are 'ana'"),
    ],
)
def test_doubtful_identities_get_a_warning(save, content, warning):
    with pytest.warns(DissensusWarning, match=warning):
        read(save(content))


def test_the_readings_caveats_stay_with_the_ratings(save):
    with pytest.warns(DissensusWarning):
        (caveat,) = read(save("item,rater,rating\n1,Ana,1\n2,ana,2\n")).receipt.caveats
    assert ("ana" in caveat.what, "'ana'" in caveat.particulars) == (False, True)


@pytest.mark.parametrize(
    "content", ["text,rating\nit's,1\nit's,1\nit\u2019s,2\nb,1\n", "item,rating\n7,1\n7.0,1\n7,2\n8,1\n"]
)
def test_an_item_that_was_retyped_or_resaved_is_one_item(save, content):
    assert read(save(content)).counts.tolist() == [[2, 1], [1, 0]]


def test_ids_that_differ_in_letter_case_are_two_items_if_their_texts_differ(save):
    assert len(read(save("item,text,rating\nA1,x,1\na1,y,2\n"))) == 2
    path = save("item,rating\nA1,1\na1,2\n")
    with pytest.raises(DissensusError, match=r"'A1', 'a1' differ only in letter case.*--item item"):
        read(path)
    with pytest.warns(DissensusWarning, match="separate items"):
        assert len(read(path, item="item")) == 2


def test_files_that_share_ids_are_pooled_unless_the_ratings_belie_it():
    rng = np.random.default_rng(0)
    truth, other = rng.integers(1, 6, (2, 80))

    def batch(views):
        ratings = np.where(rng.random((80, 3)) < 0.8, views[:, None], rng.integers(1, 6, (80, 3)))
        return pl.DataFrame({"item": np.repeat(np.arange(80), 3), "rating": ratings.ravel()})

    assert "80 items are in more than one file" in read([batch(truth), batch(truth)]).receipt.notes[-1]
    for source in ([batch(truth), batch(other)], pl.concat([batch(truth), batch(other)])):
        with pytest.raises(DissensusError, match=r"seem to be of other items there.*--format plain"):
            read(source)
        assert len(read(source, format="plain")) == 80
    named = [batch(truth).with_columns(batch=1), batch(other).with_columns(batch=2)]
    assert len(read(named, item=["item", "batch"])) == 160


@pytest.mark.parametrize("blank", ["item", "criterion"])
def test_an_id_or_criterion_that_is_written_once_for_several_rows_stops(blank):
    frame = pl.DataFrame({"item": list("aaaabbbb"), "criterion": list("xxyy") * 2, "rating": [1, 2] * 4})
    once = frame.with_columns(pl.when(pl.col("rating") == 1).then(blank))
    with pytest.raises(DissensusError, match=f"have no {blank}.*position 1"):
        read(once)
    assert read(once.fill_null(strategy="forward")).to_polars().height == 8


def test_a_group_of_raters_must_describe_raters():
    frame = pl.DataFrame({"item": list("aabb"), "rater": list("uvuv"), "rating": 1, "batch": list("xxyy")})
    with pytest.raises(DissensusError, match=r"does not describe raters.*--by batch"):
        read(frame, group="batch")
    assert read(frame, by="batch").units.design.group.to_list() == ["x", "y"]


def test_bare_texts_get_ids_beside_a_file_that_has_them(save):
    files = [save("id,reply,rating\nx,a,1\n"), save("b\na\nc\nb\n", "new.txt")]
    ratings = read(files, item="id", text="reply")
    assert ratings.items.select("item", "text").rows() == [("x", "a"), ("new.txt:1", "b"), ("new.txt:3", "c")]
    assert ratings.counts.tolist() == [[1], [0], [0]]


def test_unrated_texts_of_a_second_file_are_noted_or_included(save):
    rated, texts = save("item,rating\nx,1\nz,2\n"), save("item,text\nx,a\ny,b\nz,c\n", "texts.csv")
    assert "3 rows for 2 items" in " ".join(read(rated, texts=texts).receipt.notes)
    assert read([rated, texts], texts=texts).items["text"].to_list() == ["a", "c", "b"]


def test_a_file_of_new_texts_may_stand_beside_rated_ones(save):
    rated, options = save("text,who,score\na,u,1\n"), {"rating": "score", "rater": "who"}
    assert read([save("text\nb\n", "new.csv"), rated], **options).counts.tolist() == [[0], [1]]
    for content in ("text,who,label\nb,u,1\n", "text,label\nb,1\n"):
        with pytest.raises(DissensusError, match="no column 'score'"):
            read([save(content, "other.csv"), rated], **options)
    assert len(read([save(content, "other.csv"), rated], **options, format="plain")) == 2


def test_a_file_given_twice_is_refused(save):
    with pytest.raises(DissensusError, match="given twice"):
        read([save(HEADER)] * 2)


def test_columns_are_never_guessed(save):
    path = save("id,tweet,annotator,score\n1,what a fine day,u,1\n2,not a fine day,u,2\n")
    with pytest.raises(DissensusError, match=r"--rating score.*--text tweet --rater annotator"):
        read(path)
    with pytest.raises(DissensusError, match="Pass --text tweet or --item id"):
        read(path, rating="score")
    with pytest.raises(DissensusError, match=r"no column 'body' for --text. Its columns are 'id', 'tweet'"):
        read(path, rating="score", text="body")
    notes = read(path, rating="SCORE", item="id").receipt.notes
    assert "--text tweet" in notes[0]
    assert "--rater annotator" in notes[1]


def test_ids_of_several_columns_do_not_collide():
    frame = pl.DataFrame({"a": ["x|y", "x"], "b": ["z", "y|z"], "rating": 1})
    assert len(read(frame, item=["a", "b"])) == 2


def test_the_last_rating_counts_and_earlier_ones_are_kept(save):
    ratings = read(save(HEADER + "1,a,u,1\n1,a,u,3\n2,b,u,2\n2,b,u,2\n"), repeats="last")
    assert ratings.steps.tolist() == [2, 1]
    assert sorted(ratings.repeats.rows()) == [(0, 0, 0), (1, 0, 1)]
    assert ratings.receipt.dropped == {"repeated": 2}


def test_a_merged_exports_copies_are_not_second_opinions(save):
    export = HEADER + "1,a,u,1\n2,b,u,2\n"
    ratings = read(save(export + export))
    assert (ratings.repeats.height, ratings.receipt.dropped) == (0, {"repeated header": 1, "copy": 2})
    timed = "text,rater,rating,timestamp\na,u,2,2026-01-02\na,u,1,2026-01-01\na,u,2,2026-01-02\n"
    ratings = read(save(timed))
    assert (ratings.steps.tolist(), ratings.receipt.dropped) == ([1], {"copy": 1, "repeated": 1})


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("2026-03-02T10:00:00Z", "2026-03-02T11:00:00+02:00"),
        ("02/04/2026 10:00", "13/03/2026 09:00"),
        ("4/2/2026 10:00:00", "3/13/2026 9:00:00"),
        ("3/2/26 1:00 PM", "3/2/26 9:00 AM"),
        ("02.04.2026", "04.03.2026"),
        ("2026/04/02 10:00:00 AM GMT+1", "2026/03/04 11:00:00 AM GMT+1"),
        ("2 Apr 2026 10:00:00", "4 Mar 2026 09:00:00"),
        ("Thu Apr 02 10:00:00 PDT 2026", "Wed Mar 04 10:00:00 PST 2026"),
        ("46095.41", "46094.375"),
        ("1775124000", "1772618400"),
    ],
)
def test_the_latest_rating_counts_however_times_are_spelled(save, later, earlier):
    ratings = read(save(f"text,rater,rating,timestamp\na,u,2,{later}\na,u,1,{earlier}\n"))
    assert ratings.to_polars()["rating"].to_list() == ["2"]


def test_dates_that_could_swap_day_and_month_are_refused_until_one_settles_it(save):
    export = "text,rater,rating,date\na,u,2,01/02/2026\na,u,1,02/01/2026\n"
    with pytest.raises(DissensusError, match=r"row 2: .* day or the month first"):
        read(save(export))
    assert read(save(export + "b,u,1,13/01/2026\n")).counts.tolist() == [[0, 1], [1, 0]]
    assert read(save(export + "b,u,2,01/13/2026\n")).counts.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(("first", "second"), [("40000", "30000"), ("12.5", "3.5"), ("00:45", "00:12")])
def test_a_duration_leaves_the_order_to_the_file(save, first, second):
    ratings = read(save(f"text,rater,rating,time\na,u,2,{first}\na,u,1,{second}\n"), repeats="last")
    assert ratings.to_polars()["rating"].to_list() == ["1"]
    assert "the last in the file" in " ".join(ratings.receipt.notes)


def test_a_level_may_end_in_a_full_stop_or_be_typed_in_full_width(save):
    typed = save("text,rating\na,Low.\na,\uff48\uff49\uff47\uff48\na,high\n")
    assert read(typed, scale="low,high").counts.tolist() == [[1, 2]]


def test_anonymous_rows_of_one_item_are_pooled_unless_copies(save):
    ratings = read(save("item,ratings\n1,1;2\n1,1;2\n1,2;2\n2,1;1\n"))
    assert (ratings.counts.tolist(), ratings.receipt.dropped) == ([[1, 3], [2, 0]], {"copy": 2})
    assert ratings.table["slot"].to_list() == [0, 1, 2, 3, 0, 1]


def test_groups_follow_their_raters_past_min_ratings(save):
    path = save("text,rater,rating,age\nb,w,1,old\na,u,1,Young\na,v,2,\na,x,2,young\nc,u,,\n")
    ratings = read(path, group="age", min_ratings=2)
    assert (ratings.raters, next(iter(ratings.people.attributes.values()))) == (
        ("u", "v", "x"),
        ("Young", None, "Young"),
    )
    assert receipt_lines(ratings)[1:] == [
        "  columns  item: (its text); text: text; rater: rater; rating: rating",
        "  found    1 item, 3 raters, 3 ratings",
        "  scale    1 < 2",
        "  dropped  1 blank; 1 on items with too few ratings",
        "  note     Left out 2 items with fewer than 2 ratings.",
    ]


def test_texts_from_a_second_file(save):
    path = save("post,rating\n1,1\n2,2\n")
    texts = save("post,body,parent\n2,b,y\n1,a,x\n3,c,z\n", "texts.csv")
    ratings = read(path, item="post", texts=texts, text=["body", "parent"])
    assert ratings.items.rows() == [("1", "a", "x"), ("2", "b", "y")]
    with pytest.raises(DissensusError, match="--item post"):
        read(path, texts=texts)
    with pytest.raises(DissensusError, match="No id of"):
        read(path, item="post", texts=save("id,text\nx,a\n", "other.csv"))
    with pytest.raises(DissensusError, match=r"row 2 and .*row 3"):
        read(path, item="post", texts=save("id,text\n1,a\n1,b\n", "other.csv"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ratng": "x"}, "no option 'ratng'"),
        ({"layout": "tall"}, "no layout 'tall'"),
        ({"format": "excel"}, "no format 'excel'"),
        ({"min_ratings": 9}, "no ratings .*too few ratings"),
        ({"rating": "text"}, "another role"),
        ({"group": "text"}, "--group needs to know who"),
    ],
)
def test_mistaken_options(options, message):
    with pytest.raises(DissensusError, match=message):
        read(pl.DataFrame({"text": ["a"], "rating": [1]}), **options)


def test_a_scale_object_is_taken_whole():
    frame = pl.DataFrame({"ratings": [[1, 2], [3, 4]]})
    for scale in (Scale((1, 2, 3, 4), ordered=False), Scale((1, 2, 3, 4)).with_camps((1, 2))):
        assert read(frame, scale=scale, min_ratings=np.int64(2)).scale == scale


@pytest.mark.parametrize("scale", ["1-5", 5])
def test_a_range_for_a_scale_is_told_to_list_its_levels(scale):
    with pytest.raises(DissensusError, match="1,2,3"):
        read(pl.DataFrame({"ratings": [[1, 2], [3, 4]]}), scale=scale)
