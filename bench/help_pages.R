# Runs the examples on R's help pages, and writes each model that they fit to the given JSON file.
suppressMessages({ library(splines); library(MASS); library(mgcv) })
pdf(NULL)
pages <- c(lm = "stats", glm = "stats", bs = "splines", ns = "splines", glm.nb = "MASS", gam = "mgcv")
found <- list()

record <- function(name, call, fit, caller) {
  columns <- get_all_vars(reformulate(all.vars(formula(fit)), env = caller), eval(call$data, caller))
  at <- predict(fit, type = "response", se.fit = TRUE)
  found[[length(found) + 1]] <<- list(
    page = page, formula = deparse1(formula(fit)),
    family = if (name == "glm.nb") "nb" else family(fit)$family, link = family(fit)$link,
    smoothing = if (name != "gam" || fit$method == "REML") "reml" else "gcv",
    options = I(setdiff(names(call)[-1], c("formula", "data", "family", "link", "method"))),
    columns = columns, levels = Filter(length, lapply(columns, levels)),
    fitted = as.vector(at$fit), errors = as.vector(at$se.fit), deviance = deviance(fit)
  )
}

recorded <- function(name) {
  real <- get(name)
  function(...) {
    call <- match.call(real, sys.call())
    fit <- eval(`[[<-`(call, 1, real), parent.frame())
    if (inherits(fit, "lm") && !is.null(call$formula)) {
      fit$call <- call
      record(name, call, fit, parent.frame())
    }
    fit
  }
}

for (page in names(pages)) {
  lines <- example(page, pages[[page]], character.only = TRUE, give.lines = TRUE)
  session <- list2env(sapply(c("lm", "glm", "glm.nb", "gam"), recorded))
  for (step in parse(text = sub("^##D ", "", lines))) {
    if (!grepl("^(demo|plot|vis.gam|gam.check|for )", deparse(step)[1])) {
      capture.output(try(suppressWarnings(eval(step, session)), silent = TRUE))
    }
  }
}
jsonlite::write_json(
  found, commandArgs(TRUE)[1], auto_unbox = TRUE, digits = NA, dataframe = "columns"
)
