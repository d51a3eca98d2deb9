# Freezes what R's marginaleffects and loo make of some draws, for test_against_r.py.
#
#   Rscript tests/reference/freeze.R tests/reference
#
# It needs rstanarm, marginaleffects, collapse, loo and jsonlite. The data are made up here, and
# rstanarm supplies the draws. Both are rounded before use, so the files hold them exactly.
suppressPackageStartupMessages({
  library(rstanarm)
  library(marginaleffects)
  library(loo)
})
options(marginaleffects_posterior_center = mean)
folder <- commandArgs(trailingOnly = TRUE)[1]

set.seed(1)
n <- 60
d <- data.frame(
  x = round(runif(n, 0.5, 4), 2), z = round(rnorm(n, 2), 2),
  g = factor(sample(c("a", "b", "c"), n, TRUE)), t = rbinom(n, 1, 0.4), w = sample(1:4, n, TRUE)
)
d$hit <- rbinom(n, 1, plogis(-1 + 0.6 * d$x * (d$g != "b") + 0.5 * d$t))
d$y <- round(5 + log(d$x) * as.integer(d$g) + 0.2 * d$z^2 + rnorm(n, 0, 0.5), 2)
d$y[7] <- d$y[7] + 4 # an outlier, for a high Pareto k
write.csv(d, file.path(folder, "data.csv"), row.names = FALSE, quote = FALSE)

# With 400 draws the PSIS tail is 60 exactly, whether it is rounded up or down.
fitted <- function(name, formula, family) {
  fit <- stan_glm(formula, family, d, chains = 1, iter = 2600, warmup = 1000, thin = 4, seed = 1,
                  refresh = 0)
  fit$stanfit@sim$samples[[1]][] <- lapply(fit$stanfit@sim$samples[[1]], round, 4)
  write.csv(as.matrix(fit), file.path(folder, paste0(name, ".csv")), row.names = FALSE)
  fit
}
logit <- fitted("logit", hit ~ x * g + z * t, binomial())
probit <- fitted("probit", hit ~ x + t, binomial("probit"))
curved <- fitted("curved", y ~ log(x) * g + z + I(z^2), gaussian())
flat <- fitted("flat", y ~ x + g + I(z^2), gaussian())

grid <- function(fit, ...) datagrid(model = fit, ...)
everyone <- function(fit, ...) datagrid(model = fit, ..., grid_type = "counterfactual")
effects <- list(
  rows = predictions(logit, newdata = d[1:5, ]),
  typical = predictions(logit, newdata = grid(logit, x = c(1, 3), g = c("a", "c"))),
  link = avg_predictions(logit, by = "g", type = "link"),
  weighted = avg_predictions(logit, by = "t", wts = "w", newdata = d),
  counterfactual = avg_predictions(logit, newdata = everyone(logit, x = c(1, 3)), by = "x"),
  plus_one = avg_comparisons(logit, variables = "x"),
  sd = avg_comparisons(logit, variables = list(x = "sd")),
  iqr = avg_comparisons(logit, variables = list(x = "iqr")),
  levels = avg_comparisons(logit, variables = "g"),
  pairwise = avg_comparisons(logit, variables = list(g = "pairwise")),
  ratio = avg_comparisons(logit, variables = "t", comparison = "ratio", by = "g"),
  lift = avg_comparisons(logit, variables = "t", comparison = "lift"),
  log_odds_ratio = avg_comparisons(logit, variables = "t", comparison = "lnor"),
  difference_of_differences = avg_comparisons(logit, variables = "x", by = "g",
                                              hypothesis = ~pairwise),
  slope_rows = slopes(logit, variables = "x", newdata = d[1:5, ]),
  dydx = avg_slopes(logit, variables = "x", by = "g"),
  eyex = avg_slopes(logit, variables = "x", slope = "eyex"),
  eydx = avg_slopes(logit, variables = "x", slope = "eydx"),
  dyex = avg_slopes(logit, variables = "x", slope = "dyex"),
  slope_weighted = avg_slopes(logit, variables = "z", wts = "w", newdata = d),
  slope_of_0_1 = avg_slopes(logit, variables = "t"),
  probit_dydx = avg_slopes(probit, variables = "x"),
  probit_eyex = avg_slopes(probit, variables = "x", slope = "eyex"),
  log_slope = avg_slopes(curved, variables = "x", by = "g"),
  square_slope = slopes(curved, variables = "z", newdata = grid(curved, z = c(1, 3))),
  linear_eyex = avg_slopes(curved, variables = "z", slope = "eyex")
)
effects$ratio <- effects$ratio[order(effects$ratio$g), ] # it comes in order of appearance
# marginaleffects' intervals are 95% and equal-tailed.
effects <- lapply(effects, function(e) {
  unname(as.matrix(as.data.frame(e)[c("estimate", "conf.low", "conf.high")]))
})

fits <- list(logit = logit, probit = probit, curved = curved, flat = flat)
loos <- lapply(fits, function(fit) suppressWarnings(loo(log_lik(fit), r_eff = 1)))
criteria <- Map(function(fit, psis) {
  widely <- suppressWarnings(waic(log_lik(fit)))
  list(
    loo = psis$estimates[c(1, 4, 2)], loo_rows = psis$pointwise[, "elpd_loo"],
    pareto_k = psis$diagnostics$pareto_k,
    waic = widely$estimates[c(1, 4, 2)], waic_rows = widely$pointwise[, "elpd_waic"],
    r2 = c(mean(bayes_R2(fit)), sd(bayes_R2(fit)))
  )
}, fits, loos)
compared <- lapply(list(binary = loos[1:2], continuous = loos[3:4]), function(pair) {
  terms <- sapply(pair, function(psis) psis$pointwise[, "elpd_loo"])
  table <- loo_compare(pair)
  list(
    models = names(pair), behind = unname(table[2, c("elpd_diff", "se_diff")]),
    stacking = as.numeric(stacking_weights(terms, optim_control = list(reltol = 1e-14))),
    akaike = as.numeric(pseudobma_weights(terms, BB = FALSE))
  )
})

versions <- sapply(c("marginaleffects", "loo", "rstanarm"), function(p) format(packageVersion(p)))
results <- list(versions = as.list(versions), effects = effects, criteria = criteria,
                compared = compared)
jsonlite::write_json(results, file.path(folder, "results.json"), digits = I(8), auto_unbox = TRUE,
                     pretty = TRUE)
