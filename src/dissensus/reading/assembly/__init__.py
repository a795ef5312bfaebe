"""From the sheets of all the files to items, raters, criteria and levels."""
