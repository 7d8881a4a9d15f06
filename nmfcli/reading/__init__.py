"""Reads a user's file or folder as a data set, in four stages that never look back.

1. `cells` (or `media`, for images and videos) parses a format into a `Table`, which lies as it does in the file.
2. `layout` finds the header and the samples, and turns the table so that the samples are its rows.
3. `roles` says which columns are names, labels and groups. The other columns are the features.
4. `checks` refuses values that are no numbers, and features that would make a score false.

`load.read_path` runs them in that order. Each stage decides by the file's structure. Where that leaves two readings,
the stage raises an `InputError` that gives the option for each.

These words have one meaning throughout the stages:

- A column's *place* is its index in the table's matrix. A column *beside* the matrix has a name and no place.
- A role is *typed* if an option gives it, and *stated* if the file's format does.
- A *division* is a split that comes with the data. Its *sides* are the training, validation and test sets.
- `like` is the layout of a saved model, when new samples are read for that model.
"""
