# rstanarm on one job. contender.py is its twin, and says what is read and written.
suppressPackageStartupMessages({
  library(rstanarm)
  library(splines)
})

job_file <- commandArgs(trailingOnly = TRUE)[1]
job <- jsonlite::fromJSON(job_file)
data <- read.csv(job$data, stringsAsFactors = TRUE)
beside <- function(name) file.path(dirname(job_file), name)

outcome <- switch(job$family, binomial = "cbind(y, n - y)", lognormal = "log(y)", "y")
formula <- as.formula(sub("y", outcome, job$formula))
family <- switch(job$family,
  bernoulli = , binomial = binomial(if (is.null(job$link)) "logit" else job$link),
  poisson = poisson(), negative_binomial = neg_binomial_2(), gamma = Gamma("log"), gaussian()
)

priors_for <- function(setting) {
  given <- job$priors
  if (!length(given)) return(list())
  priors <- list(prior = normal(given$`*`[1], given$`*`[2]), prior_aux = exponential(1))
  if (is.null(given$g)) {
    priors$prior_intercept <- normal(given$Intercept[1], given$Intercept[2])
  } else if (setting == "QR") {
    priors$prior <- normal(0, 2.5) # with QR the prior is on other coefficients
  } else {
    is_level <- !grepl(":", colnames(model.matrix(formula, data)))
    pick <- function(i) ifelse(is_level, given$g[i], given$`*`[i])
    priors$prior <- normal(pick(1), pick(2))
  }
  if (setting == "glmer") {
    priors$prior_covariance <- decov(shape = job$scale_prior[1], scale = 1 / job$scale_prior[2])
  }
  priors
}

fit_with <- function(setting, ...) {
  given <- list(formula, data = quote(data), refresh = 0, ...)
  if (setting == "lm") { # which takes its prior on R squared
    return(do.call("stan_lm", c(given, list(prior = R2(0.5, "mean")))))
  }
  can_rotate <- length(attr(terms(lme4::nobars(formula)), "term.labels")) > 1
  given <- c(given, priors_for(setting), list(QR = setting != "glm" && can_rotate))
  if (job$family == "beta") return(do.call("stan_betareg", given))
  if (setting == "glmer") return(do.call("stan_glmer", c(given, list(family = family))))
  do.call("stan_glm", c(given, list(family = family, mean_PPD = FALSE)))
}

sample_with <- function(setting, draws, seed, ...) {
  warmup <- min(draws, job$warmup)
  fit_with(
    setting,
    chains = 4, cores = job$cores, seed = seed, warmup = warmup, iter = warmup + draws, ...
  )
}

times <- NULL
repeated <- function(name, work, keep = function(result, number) NULL) {
  spent <- 0
  for (number in seq_len(job$repeats)) {
    gc() # or each forked chain would do it
    start <- Sys.time()
    result <- work(number)
    seconds <- as.numeric(Sys.time() - start, units = "secs")
    times <<- rbind(times, data.frame(name, number, seconds))
    keep(result, number)
    if ((spent <- spent + seconds) > job$seconds) break
  }
  result
}

setting <- job$setting
if (job$warms) invisible(suppressWarnings(sample_with(setting, 5, 1)))
fit <- repeated(setting, function(seed) sample_with(setting, 1000, seed), function(fit, seed) {
  draws <- as.matrix(fit)
  draws <- draws[, setdiff(colnames(draws), c("R2", "log-fit_ratio"))]
  writeBin(c(ncol(draws), t(draws)), beside(paste0("draws-", seed)))
})

if (length(job$verbs)) {
  suppressPackageStartupMessages(library(marginaleffects))
  times <- NULL
  x <- job$focal[1]
  by <- head(sort(unique(data[[job$focal[2]]])), 3)
  grid <- setNames(list(seq(1, 3, length.out = 50), by), job$focal)
  save_plot <- function(plot) {
    ggplot2::ggsave(beside("plot.png"), plot, width = 6.4, height = 4.8, dpi = 100)
  }
  verbs <- list(
    `priors only` = function() sample_with(setting, 1000, 1, prior_PD = TRUE),
    quap = function() fit_with(setting, algorithm = "optimizing", draws = 4000),
    summary = function() summary(fit, pars = c("alpha", "beta")),
    grid = function() predictions(fit, newdata = do.call(datagrid, c(list(model = fit), grid))),
    `average prediction` = function() avg_predictions(fit),
    `average comparison` = function() avg_comparisons(fit, variables = setNames(list(1:2), x)),
    `average slope` = function() avg_slopes(fit, variables = x),
    WAIC = function() waic(fit),
    LOO = function() loo(fit, cores = job$cores),
    `LOO/of a matrix` = function() loo(log_lik(fit), r_eff = 1, cores = job$cores),
    `K-fold` = function() kfold(fit, K = 10, cores = job$cores),
    R2 = function() bayes_R2(fit),
    `plot effect` = function() save_plot(plot_predictions(fit, condition = grid)),
    `plot trace` = function() save_plot(plot(fit, "trace", pars = c("alpha", "beta"))),
    `plot predictive` = function() save_plot(pp_check(fit)),
    save = function() saveRDS(fit, beside("fit.rds")),
    load = function() readRDS(beside("fit.rds"))
  )
  for (name in names(verbs)[sub("/.*", "", names(verbs)) %in% job$verbs]) {
    if (name != "K-fold") verbs[[name]]() # warms caches, as the fit has done for refits
    repeated(name, function(number) verbs[[name]]())
  }
}
write.table(times, beside("times.csv"), sep = ",", row.names = FALSE, col.names = FALSE)
