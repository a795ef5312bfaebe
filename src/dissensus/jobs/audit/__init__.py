"""`audit`: where raters disagree, and how much of it is real."""
