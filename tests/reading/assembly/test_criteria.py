"""Several criteria, parts and dropped raters."""

import warnings

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dissensus import DissensusError, DissensusWarning, read
from dissensus.core.options import scales_by_criterion
from dissensus.reading import as_ratings, read_criteria, receipt_lines

pytestmark = pytest.mark.usefixtures("flags")

LONG = "item,criterion,rater,rating\na,rude,u,1\na,rude,v,3\na,Funny,u,0\nb,funny. ,v,1\nb,rude,u,2\n"
WIDE = "item,rater,rude,funny\na,u,1,0\na,v,3,\nb,v,,1\nb,u,2,\n"
COUNTS = {"rude": [[1, 0, 1], [0, 1, 0]], "funny": [[1, 0], [0, 1]]}


def counts(criteria):
    return {name.lower(): ratings.counts.tolist() for name, ratings in criteria.items()}


def schemas(criteria):
    return {name: ratings.schema for name, ratings in criteria.items()}


def contents(ratings):
    tables = (ratings.items.rows(), ratings.table.rows(), ratings.repeats.rows())
    return ratings.scale, ratings.raters, ratings.receipt.dropped, tables


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (LONG, {}),
        (LONG.replace("criterion", "question"), {"criterion": "Question"}),
        (LONG + "a,odd,u,nonsense\n", {"criteria": "rude, f*"}),
        (WIDE, {"criteria": ["rude", "funny"]}),
        (WIDE, {"criteria": "*"}),
        ("item,rude,funny\na,1;3,[0]\nb,[2],[1]\n", {"criteria": "rude,funny"}),
        ("item,criterion,u,v\na,rude,1,3\nb,rude,2,\na,funny,0,\nb,funny,,1\n", {"layout": "wide"}),
    ],
)
def test_criteria_by_row_or_by_column(save, content, options):
    assert counts(read(save(content), **options)) == COUNTS


def test_criteria_with_like_names_stay_apart(save):
    found = read(save("item,Q1_1,Q11\na,1,3\nb,2,3\n"), criteria="Q*")
    assert counts(found) == {"q1_1": [[1, 0], [0, 1]], "q11": [[1], [1]]}


def test_each_file_may_hold_one_criterion(save):
    files = [save("item,rude\na,1\na,3\nb,2\n"), save("item,funny\na,0\nb,1\n", "more.csv")]
    assert counts(read(files, criteria="rude,funny")) == COUNTS


@settings(max_examples=25)
@given(st.lists(st.tuples(*map(st.sampled_from, ("abc", "xy", "uvw", [1, 2, 3, None]))), max_size=12))
def test_a_criterion_reads_as_a_file_of_it_alone_would(rows):
    warnings.simplefilter("ignore", DissensusWarning)
    rows = [*rows, ("d", "x", "u", 1), ("d", "y", "v", 2)]
    frame = pl.DataFrame(rows, ["item", "criterion", "rater", "rating"], orient="row")
    for name, ratings in read(frame, repeats="last").items():
        assert contents(ratings) == contents(
            read(frame.filter(criterion=name).drop("criterion"), repeats="last")
        )
        assert contents(ratings) == contents(read(frame, criteria=name, repeats="last"))


def test_a_column_named_criterion_needs_an_item_with_several(save):
    path = save("item,criterion,rating\na,rude,1\nb,funny,2\nc,rude,2\nd,funny,1\n")
    assert "--criterion criterion" in read(path).receipt.notes[0]
    assert list(read(path, criterion="criterion")) == ["rude", "funny"]
    assert len(read(save(LONG), item=["item", "criterion"])) == 4


def test_a_row_without_a_criterion_is_a_new_item_or_a_lost_rating(save):
    assert counts(read(save(LONG + "c,,,\n")))["funny"] == [[1, 0], [0, 1], [0, 0]]
    with pytest.warns(DissensusWarning, match="1 rating with no criterion.*row 7"):
        assert read(save(LONG + "a,,w,1\n"))["rude"].receipt.dropped == {"no criterion": 1}


def test_a_question_that_nobody_answered_is_left_out(save):
    with pytest.warns(DissensusWarning, match="no ratings were left out.*'Q2'"):
        assert read(save("item,Q1,Q2\na,1,0\nb,2,0\n"), criteria="Q*", missing=0).criterion == "Q1"


def test_scales_by_criterion(save):
    found = read(save(WIDE), criteria="rude,funny", scale={"*": "0..4", "funny": [0, 1, 2]})
    assert [len(each.scale) for each in found.values()] == [5, 3]
    assert len(read(save(LONG), scale="RUDE=1..5")["rude"].scale) == 5
    worded = save("item,size,topic\na,1,food\nb,2,staff\n")
    with pytest.raises(DissensusError, match="--scale topic=nominal"):
        read(worded, criteria="*")
    mixed = read(worded, criteria="*", scale="topic=nominal")
    assert [str(each.scale) for each in mixed.values()] == ["1 < 2", "food, staff"]
    assert scales_by_criterion(["1=low,2,3=high"]) == {"*": "1=low,2,3=high"}
    assert scales_by_criterion(["<=5,>5", "a b = x,y"]) == {"*": "<=5,>5", "a b": " x,y"}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (LONG, {"criteria": "rood"}, "no criterion 'rood'. Choose from 'rude', 'Funny'"),
        (LONG, {"scale": "rood=1,2,3"}, "--scale names the criterion 'rood'"),
        (LONG, {"scale": "1..3"}, "^Funny: .*row 4: the rating '0' is not on the scale"),
        (WIDE, {"criteria": "rood"}, "no column 'rood' for --criteria"),
        (WIDE, {"criteria": "rude,rood"}, "no criterion 'rood'"),
        (WIDE, {"criteria": "rude", "rating": "funny"}, "--rating has nothing to name"),
        (WIDE, {}, "--criteria A,B"),
    ],
)
def test_mistakes(save, content, options, message):
    with pytest.raises(DissensusError, match=message):
        read(save(content), **options)


def test_a_command_that_takes_one_criterion_says_how_to_choose(save):
    with pytest.raises(DissensusError, match=r"compare takes one criterion.*--criteria rude"):
        as_ratings(save(LONG), {}, command="compare")
    assert as_ratings(read(save(LONG)), {"criteria": "funny"}).counts.tolist() == COUNTS["funny"]


def test_a_tools_questions_are_criteria(save):
    results = [{"from_name": name, "value": {"rating": n}} for name, n in (("rude", 1), ("funny", 2))]
    tasks = [
        {"id": n, "data": {"text": f"t{n}"}, "annotations": [{"completed_by": 7, "result": results}]}
        for n in (1, 2)
    ]
    path = save(tasks, "export.json")
    with pytest.raises(DissensusError, match="--criteria rude,funny"):
        read(path)
    with pytest.raises(DissensusError, match=r"no criterion 'rood'. Choose from 'rude', 'funny'"):
        read(path, criteria="rood")
    for name, ratings in read(path, criteria="*").items():
        assert contents(ratings) == contents(read(path, rating=name))


def test_convert_reads_back_the_same_without_the_machines(cli, save, tmp_path):
    flags = ["--criteria", "rude", "--criteria", "funny", "--scale", "rude=1..3", "--judge", "gpt"]
    output = tmp_path / "tidy.csv"
    cli("convert", save(WIDE + "a,gpt,3,1\n"), "-o", output, *flags)
    assert counts(read(output)) == COUNTS


def test_a_model_reads_its_criteria_from_either_shape(save):
    wide, long = save(WIDE, "wide.csv"), save(LONG)
    for like in map(schemas, (read(wide, criteria="rude,funny"), read(long))):
        for source in (wide, long):
            found = read_criteria(source, {}, like=like)
            assert (list(found), counts(found)) == (list(like), COUNTS)
        one = save("item,rating\na,3\nb,3\n", "one.csv")
        assert counts(read_criteria(one, {"criteria": "rude"}, like=like)) == {"rude": [[0, 0, 1]] * 2}
        with pytest.raises(DissensusError, match="does not say which of the criteria"):
            read_criteria(one, {}, like=like)
        some = save("item,rude\na,3\nb,3\n", "some.csv")
        assert counts(read_criteria(some, {}, like=like, keep_unrated=True))["funny"] == [[0, 0]] * 2
        with pytest.raises(DissensusError, match=r"unny: There are no ratings.*--criteria"):
            read_criteria(some, {}, like=like)


def test_a_model_with_no_named_criterion_takes_the_chosen_one(save):
    like = read(save(WIDE, "wide.csv"), rating="rude").schema
    assert counts(read_criteria(save(LONG), {"criteria": "rude"}, like=like)) == {"": COUNTS["rude"]}
    with pytest.raises(DissensusError, match="Choose it with --criteria"):
        read_criteria(save(LONG), {}, like=like)


def test_the_receipt_says_once_what_criteria_share(save):
    found = read(save("item,a,b,c\nx,1,1,1\ny,2,2,\n"), criteria="a,b,c", scale="1,2")
    assert receipt_lines(found)[2:] == [
        "  criteria a, b, c",
        "  found    a, b: 2 items, anonymous raters, 2 ratings",
        "  found    c: 1 item (and 1 with no rating), anonymous raters, 1 rating",
        "  scale    1 < 2",
        "  dropped  a, b: nothing",
        "  dropped  c: 1 blank",
    ]


def test_the_receipt_says_where_each_column_came_from(save):
    path = save("id,body,rater,score\n1,a,u,1\n2,b,u,2\n")
    like = read(path, item="id", text="body", rating="score").schema
    ratings = as_ratings(path, {"item": "id"}, like=like)
    assert (ratings.receipt.origins["item"], ratings.receipt.origins["text"]) == ("flag", "model")
    assert "item: id; text: body (as in training); rater: rater;" in receipt_lines(ratings)[1]


def test_a_second_round_is_not_a_repeat(save):
    rows = "item,round,rater,rating\na,One,u,1\na,two,u,2\nb,one,u,2\nb,,v,2\nc,two,,\nd,,u,1\n"
    ratings = read(save(rows), by="Round")
    assert list(
        zip(ratings.items["item"], ratings.units.design.group, ratings.counts.tolist(), strict=True)
    ) == [
        ("a", "One", [1, 0]),
        ("a", "two", [0, 1]),
        ("b", "One", [0, 2]),
        ("c", "two", [0, 0]),
        ("d", None, [1, 0]),
    ]
    assert not ratings.repeats.height
    assert read(ratings.to_polars(), by="round").counts.tolist() == ratings.rated().counts.tolist()
    with pytest.raises(DissensusError, match="no column 'batch' for --by"):
        read(save(rows), by="batch")


def test_parts_without_ids_and_from_the_file_of_texts(save):
    ratings = read(save("text,round,rating\na,1,1\nb,1,1\na,2,2\n"), by="round")
    assert ratings.items["item"].to_list() == ["1", "2", "1"]
    texts = save("item,text,language\nb,y,de\na,x,en\n", "texts.csv")
    assert read(save(WIDE), rating="rude", texts=texts, by="language").units.design.group.to_list() == [
        "en",
        "de",
    ]


def test_a_list_of_all_the_items_gives_the_rated_ones_their_parts(save):
    files = [save("item,rating\nb,1\nb,2\n"), save("item,system\na,old\nb,new\n", "items.csv")]
    ratings = read(files, by="system")
    assert (ratings.units.design.group.to_list(), ratings.counts.tolist()) == (
        ["new", "old"],
        [[1, 1], [0, 0]],
    )


def test_dropped_raters_are_counted_and_do_not_shape_the_scale(save):
    path = save("item,rater,rating\na,u,1\na,spam,9\nb,u,2\nb,spam,\nc,spam,9\n")
    ratings = read(path, drop_rater="SPAM")
    assert (ratings.raters, ratings.scale.levels) == (("u",), ("1", "2"))
    assert ratings.receipt.dropped == {"blank": 1, "dropped rater": 2}
    again = as_ratings(read(path, scale="1..9"), {"drop_rater": "spam"})
    assert (again.raters, len(again), again.receipt.dropped) == (("u",), 2, ratings.receipt.dropped)
    with pytest.warns(DissensusWarning, match="no rater 'span'"):
        read(path, drop_rater=["spam", "span"])


def test_several_groups_and_seconds_follow_each_criterion(save):
    rows = (
        "item,criterion,rater,rating,age,team,seconds\na,x,u,1,old,A,3\na,y,v,1,young,B,\nb,y,u,2,old,A,1.5\n"
    )
    ratings = read(save(rows + "b,x,u,2,old,A,4\n"), group=["age", "team"])["y"]
    assert ratings.people.attributes == {"age": ("young", "old"), "team": ("B", "A")}
    assert ratings.table["seconds"].to_list() == [None, 1.5]


def test_planned_tasks_come_back_with_a_question_for_each_criterion(save):
    results = [{"from_name": name, "value": {"rating": 1}} for name in ("rude", "funny")]
    data = {"item": "b", "text": "y", "additional": 1}
    export = save(
        [{"id": 1, "data": data, "annotations": [{"completed_by": 7, "result": results}]}], "e.json"
    )
    earlier = save("id,text,question,rating\na,x,rude,2\nb,y,rude,2\na,x,funny,2\nb,y,funny,1\n")
    found = read([earlier, export], item="id", criterion="question", criteria="rude,funny")
    assert counts(found) == {"rude": [[0, 1], [1, 1]], "funny": [[0, 1], [2, 0]]}
