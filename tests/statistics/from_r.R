# Writes from_r.json, R's answers on the table that tests/pooled_fit.py builds too:  Rscript from_r.R
library(mgcv)
library(splines)

i <- 1:400
even <- function(root) (i * sqrt(root)) %% 1
d <- data.frame(
  x = even(2), z = even(3), age = floor(20 + 60 * even(5)), dose = round(4 * even(7), 2),
  f = c("b", "a", "c")[1 + floor(3 * even(11))], g = c("u", "v")[1 + floor(2 * even(13))],
  ward = sprintf("w%02d", i %% 12)
)
d$treated <- as.numeric(i %% 12 < 5)
d$gap <- ifelse(even(17) < 0.2, NA, even(19))
d$y <- with(d, sin(2 * pi * x) * (1 + (f == "c")) + 3 * x * z^2 + (f == "b") + age / 40 +
  cos(i %% 12) + qnorm(even(23)) / 2)

linear <- c(
  "y ~ factor(floor(dose)) + age", "y ~ relevel(factor(f), ref = \"c\") + x",
  "y ~ relevel(factor(f), 2)", "y ~ factor(f, levels = c(\"c\", \"a\"), labels = c(\"C\", \"A\"))",
  "y ~ poly(age, 3) + f", "y ~ poly(age, 2) * g", "y ~ f * poly(x, degree = 2)",
  "y ~ poly(age, 3, raw = TRUE)", "y ~ poly(age, 2, raw = TRUE):x", "y ~ poly(x, 2) * poly(z, 2)",
  "y ~ scale(age) * x", "y ~ scale(age, scale = FALSE) * f", "y ~ (x + z + f)^2", "y ~ f/x",
  "y ~ (f + g)/x", "y ~ g + x %in% g", "y ~ (x + z + age)^3 - x:z", "y ~ (x - 1) + f",
  "y ~ I(age > 50) * x", "y ~ (age > 50) + (f == \"a\")", "y ~ I(age >= 30 & f != \"b\" | !(x < 0.9))",
  "y ~ cut(age, c(25, 40, 60, Inf))", "y ~ cut(age, seq(20, 80, by = 15), right = FALSE)",
  "y ~ cut(100 * age, c(2000, 4000, 7900), include.lowest = TRUE)",
  "y ~ cut(x, 0:2 / 2, labels = c(\"low\", \"high\"))", "y ~ I(f %in% c(\"a\", \"c\")) + I(age %in% 30:49)",
  "y ~ ifelse(is.na(gap), 0, gap) + is.na(gap)", "y ~ I(gap > 0.5 | age > 40)",
  "y ~ I(gap > 0.5 & age > 40)", "y ~ I(gap %in% 1 | x > 0.5)", "y ~ ifelse(age > 70, NA, x)",
  "y ~ ifelse(age > 40, f, \"young\")", "y ~ ifelse(dose > 1, log(dose - 1), 0)",
  "y ~ pmin(age, 55) + pmax(x, z, 0.3)", "y ~ round(dose, 1) + round(age / 2) + ceiling(dose)",
  "log10(y + 9) ~ log2(age) + log1p(x) + log(z, base = 3) + abs(age - 45)",
  "y ~ sin(2 * pi * x) + cos(2 * pi * x) + I(age %% 7) + I(-age %/% 7)",
  "I(y > 2) ~ as.numeric(f == \"a\") + I((x > 0.5) * z)",
  "y ~ as.numeric(factor(f, levels = c(\"c\", \"a\"))) + cut(age, c(25, 40, 60, 75), labels = FALSE)",
  "y ~ findInterval(age, c(30, 50)) + pmax(gap, 0.4, na.rm = TRUE) + xor(treated, x > 0.3)",
  "y ~ complete.cases(gap, f) + as.logical(treated) + I(is.finite(gap) * x)",
  "y ~ qlogis(x) + plogis(dose) + qnorm(z) + pnorm(z) + asinh(age) + atanh(x)"
)
smooth <- c(
  "y ~ s(x, bs = \"cr\", k = 8)", "y ~ s(x, bs = \"cr\") + s(z, bs = \"cr\", k = 5) + f",
  "y ~ f + s(x, bs = \"cr\", by = f)", "y ~ s(x, bs = \"cr\", by = dose)",
  "y ~ s(x, bs = \"cr\", k = 6, fx = TRUE)", "y ~ s(x, bs = \"cc\", k = 9)", "y ~ te(x, z) + g",
  "y ~ te(x, z, k = c(6, 4))", "y ~ treated + x + s(ward, bs = \"re\")",
  "y ~ x + s(ward, bs = \"re\") + s(x, ward, bs = \"re\")"
)

some <- seq(1, 400, by = 57)
of_lm <- function(text) {
  fit <- lm(as.formula(text), d)
  list(n = nobs(fit), coefficients = as.list(coef(fit)))
}
of_gam <- function(text, method) {
  formula <- as.formula(text)
  sizes <- list()
  for (spec in interpret.gam(formula)$smooth.spec) {
    for (each in if (is.null(spec$margin)) list(spec) else spec$margin) {
      if (!inherits(each, "re.smooth.spec")) sizes[[each$term]] <- ifelse(each$bs.dim < 0, 10, each$bs.dim)
    }
  }
  fit <- gam(formula,
    data = transform(d, f = factor(f), ward = factor(ward)), method = method,
    knots = lapply(sizes, function(k) seq(0, 1, length.out = k))
  )
  table <- summary(fit)$p.table
  at <- predict(fit, se.fit = TRUE)
  list(
    edf = sum(fit$edf), deviance = deviance(fit), fitted = unname(at$fit[some]),
    fitted_errors = unname(at$se.fit[some]),
    coefficients = setNames(as.list(table[, 1]), rownames(table)),
    std_errors = setNames(as.list(table[, 2]), rownames(table))
  )
}
of_usual_gam <- function(text) {
  fit <- gam(as.formula(text), data = transform(d, f = factor(f), ward = factor(ward)), method = "REML")
  at <- predict(fit, se.fit = TRUE)
  list(edf = sum(fit$edf), fitted = unname(at$fit[some]), fitted_errors = unname(at$se.fit[some]))
}
usual <- c(
  "y ~ s(x) + s(age) + f", "y ~ s(x, z) + f", "y ~ s(x) + s(z) + ti(x, z) + f",
  "y ~ f + s(x, by = f) + s(ward, bs = \"re\")"
)
answers <- list(
  lm = sapply(linear, of_lm, simplify = FALSE),
  reml = sapply(smooth, of_gam, "REML", simplify = FALSE),
  gcv = sapply(smooth[c(2, 7)], of_gam, "GCV.Cp", simplify = FALSE),
  usual = sapply(usual, of_usual_gam, simplify = FALSE)
)
jsonlite::write_json(answers, "from_r.json", auto_unbox = TRUE, digits = I(10), pretty = TRUE)
