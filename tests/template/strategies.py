"""Calls of every function: mostly of the right shape, with arguments of any kind in them."""

from hypothesis import strategies as st

words = st.sampled_from(["", "a", "b", "ab", "a,b", ",", " ", "1", "-1", "é", "a/b:c", "md5"])
scalars = words | st.sampled_from([None, True, False, 0, 1, -1, 2, 1.5])
data = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)


def calls(wild, names=None):
    def mostly(usual):
        return st.integers(0, 5).flatmap(lambda number: wild if number == 5 else usual)

    def row(*parts):
        return st.tuples(*parts).map(list)

    def record(**parts):
        return st.fixed_dictionaries(parts)

    word = mostly(words)
    texts = mostly(st.lists(word, max_size=3))
    things = mostly(st.lists(data, max_size=3))
    table = mostly(st.dictionaries(words, mostly(scalars), max_size=3))
    replacement = record(template=word, params=st.dictionaries(words, data, max_size=3))
    shapes = {
        "get_param": row(st.sampled_from(["text", "items", "data"]), scalars, scalars),
        "get_attr": row(st.just("v"), st.just("value"), st.sampled_from(["list", "text"]), scalars),
        "list_join": row(word, texts) | row(word, things, texts),
        "str_replace": replacement,
        "str_replace_strict": replacement,
        "str_replace_vstrict": replacement,
        "str_split": row(word, word) | row(word, word, scalars),
        "digest": row(mostly(st.just("sha1")), word),
        "repeat": record(
            for_each=st.dictionaries(words, texts, max_size=2),
            template=data,
            permutations=st.booleans(),
        ),
        "map_merge": st.lists(table, max_size=3),
        "map_replace": row(table, record(keys=st.dictionaries(words, words), values=table)),
        "filter": row(things, things),
        "list_concat": st.lists(things, max_size=3),
        "list_concat_unique": st.lists(things, max_size=3),
        "contains": row(data, things),
        "make_url": record(host=words, path=words, username=words, query=table),
        "if": row(record(equals=row(scalars, scalars)), wild, wild),
        "Fn::Select": row(scalars, things | table),
        "Fn::Join": row(word, texts),
        "Fn::Split": row(word, word),
        "Fn::Replace": row(st.dictionaries(words, data, max_size=2), word),
    }
    return st.one_of(
        record(**{name: shape}) for name, shape in shapes.items() if names is None or name in names
    )
