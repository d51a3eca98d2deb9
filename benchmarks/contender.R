# rstanarm on one case. contender.py is its twin, and says what is read and written.
suppressPackageStartupMessages(library(rstanarm))

job_file <- commandArgs(trailingOnly = TRUE)[1]
job <- jsonlite::fromJSON(job_file)
data <- read.csv(job$data)
formula <- as.formula(job$formula)

fit_once <- function(seed, draws) {
  warmup <- min(draws, job$warmup)
  shared <- list(
    data = data, chains = 4, cores = job$cores, seed = seed, refresh = 0,
    warmup = warmup, iter = warmup + draws
  )
  if (job$setting == "lm") {
    # stan_lm needs an intercept, and takes its prior on R squared.
    with_intercept <- update(formula, ~ . + 1)
    return(do.call(stan_lm, c(list(with_intercept, prior = R2(0.5, "mean")), shared)))
  }
  if (is.null(job$priors$g)) {
    priors <- list(
      prior = normal(job$priors$`*`[1], job$priors$`*`[2]),
      prior_intercept = normal(job$priors$Intercept[1], job$priors$Intercept[2])
    )
  } else if (job$setting == "QR") {
    priors <- list(prior = normal(0, 2.5)) # with QR the prior is on other coefficients
  } else {
    is_level <- !grepl(":", colnames(model.matrix(formula, data)))
    pick <- function(i) ifelse(is_level, job$priors$g[i], job$priors$`*`[i])
    priors <- list(prior = normal(pick(1), pick(2)))
  }
  family <- switch(job$family,
    gaussian = gaussian(), bernoulli = binomial(), poisson = poisson(),
    negative_binomial = neg_binomial_2()
  )
  own <- list(formula, family = family, prior_aux = exponential(1))
  if (job$setting == "glmer") {
    spread <- decov(shape = job$scale_prior[1], scale = 1 / job$scale_prior[2])
    can_rotate <- length(attr(terms(lme4::nobars(formula)), "term.labels")) > 1
    own <- c(own, list(prior_covariance = spread, QR = can_rotate))
    return(do.call(stan_glmer, c(own, priors, shared)))
  }
  do.call(stan_glm, c(own, priors, list(QR = job$setting == "QR", mean_PPD = FALSE), shared))
}

beside <- function(name) file.path(dirname(job_file), name)
if (job$warm_first) invisible(suppressWarnings(fit_once(1, 10)))
for (seed in job$seeds) {
  seconds <- system.time(fit <- fit_once(seed, 1000))[["elapsed"]]
  cat(seconds, file = beside(paste0("seconds-", seed)))
  draws <- as.matrix(fit)
  draws <- draws[, setdiff(colnames(draws), c("R2", "log-fit_ratio"))]
  write.table(
    draws, beside(paste0("draws-", seed, ".csv")),
    sep = ",", row.names = FALSE, col.names = FALSE
  )
}

if (length(job$verbs)) {
  suppressPackageStartupMessages(library(marginaleffects))
  x <- job$focal[1]
  grid <- setNames(list(seq(1, 5, length.out = 50), 0:2), job$focal)
  verbs <- list(
    slope = function() avg_slopes(fit, variables = x),
    comparison = function() avg_comparisons(fit, variables = setNames(list(1:2), x)),
    grid = function() predictions(fit, newdata = do.call(datagrid, c(list(model = fit), grid))),
    loo = function() loo(fit, cores = job$cores),
    loo_of_matrix = function() loo(log_lik(fit), r_eff = 1, cores = job$cores)
  )
  timed <- function(verb) replicate(job$repeats, system.time(verb())[["elapsed"]])
  seconds <- lapply(verbs[job$verbs], timed)
  if (!is.null(seconds$loo)) { # whichever of its two ways is faster
    other <- timed(verbs$loo_of_matrix)
    if (median(other) < median(seconds$loo)) seconds$loo <- other
  }
  jsonlite::write_json(list(seconds = seconds), beside("verbs.json"))
}
