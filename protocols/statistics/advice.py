"""What to write instead of something that was refused."""

import re

_ADVICE = {
    "mean sd var": "a summary of a column cannot be part of an expression. Write its value as a "
    "number, or use scale(x) as a term, or scale(x, scale=FALSE) for x - mean(x)",
    "median quantile sum range IQR rank ntile": "a summary of a column cannot be part of an "
    "expression. Write its value as a number. `hushfit describe` gives the pooled quartiles",
    "min max": "for the least or greatest in each row, write pmin() or pmax()",
    "ordered as.ordered ordered= ordered_result=": "write factor(x), which gives the same fit. "
    "For a smooth by an ordered factor, write s(x)*f",
    "as.character": "write factor(x)",
    "interaction paste paste0": "write a:b",
    "addNA exclude=": 'to make a level of the missing values, write ifelse(is.na(f), "none", f)',
    "case_when recode switch coalesce replace": "write ifelse(), nested if need be",
    "grepl startsWith endsWith substr substring": 'list the values, as in x %in% c("C50", "C51")',
    "difftime": "a date is a number of days, so write a - b",
    "t2": "write te(x, z)",
    "lo pspline": "write s(x)",
    "tt": "an effect cannot change with time. Put the term in strata(), or fit each period alone",
    "rcs": "write ns(x, df=4)",
    "polym": "write poly(x, 2)*poly(z, 2), or the powers and products one by one",
    "frailty Error": 'for a random intercept, write s(g, bs="re")',
    "cluster": "give the column to --cluster",
    "lag lead diff cumsum": "it depends on the order of the rows. Add it to the table as a column",
    "scale": "it is a whole term. In arithmetic or as a response, write I((x - 50)/10)",
    "bs ns truncated_power s te ti poly offset strata": "it is a whole term, and cannot "
    "be used in arithmetic or as a response",
    "cbind Surv": "it is a whole response, left of the ~",
    "c seq": "a vector can only follow %in%, or be an option such as knots=",
    "&& ||": "write & or |",
    ":": "this is no term of a formula. Write * for a product, or ifelse() to join two factors",
    "~": "only a formula has a ~, and only one",
}
INSTEAD = {name: advice for names, advice in _ADVICE.items() for name in names.split()}
"""By function or operator, or by an argument's name and =."""

_FOR_SKEW = {
    "use ns() or s()": r"\b(ns|s|te|ti)\(",
    "take log()": r"\blog(2|10|1p)?\(",
    "cap it with pmin() or pmax()": r"\bpm(in|ax)\(",
}


def for_far_rows(term: str) -> str:
    """For a term in which a few rows lie far from the rest. It is never what the term has."""
    untried = [remedy for remedy, written in _FOR_SKEW.items() if not re.search(written, term)]
    fewer = (
        ["ask for fewer knots"] if re.search(r"\b(bs|ns|s|te|ti|truncated_power)\(", term) else []
    )
    return ", or ".join([*untried[:2], *fewer]) or "leave the far rows out with --subset"
