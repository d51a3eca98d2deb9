# Freezes brms's posteriors for test_against_brms.py. It needs brms, cmdstanr and CmdStan.
# Run it in this folder: Rscript brms.R
library(brms)

posterior_of <- function(name, formula, family, priors) {
  data <- get(data(list = name, package = "lme4"))
  # Without center = FALSE, the intercept's prior would be on another parameter.
  fit <- brm(
    bf(formula, center = FALSE), data, family, priors,
    backend = "cmdstanr", iter = 4000, warmup = 1000, seed = 1, refresh = 0,
    control = list(adapt_delta = 0.98)
  )
  stopifnot(sum(subset(nuts_params(fit), Parameter == "divergent__")$Value) == 0)
  draws <- as_draws_array(fit, variable = "^(b_|sd_|cor_|sigma|r_)", regex = TRUE)
  table <- posterior::summarise_draws(draws, "mean", "sd", "mcse_mean", "mcse_sd")
  data.frame(data = name, variable = table$variable, signif(as.data.frame(table)[-1], 5))
}

unit_scale <- prior(normal(0, 2.5), class = b) + prior(exponential(1), class = sd)
results <- rbind(
  posterior_of(
    "sleepstudy", Reaction ~ Days + (Days | Subject), gaussian(),
    prior(normal(250, 100), class = b, coef = Intercept) + prior(normal(0, 50), class = b) +
      prior(exponential(0.02), class = sd) + prior(exponential(0.02), class = sigma) +
      prior(lkj(2), class = cor)
  ),
  posterior_of("cbpp", incidence | trials(size) ~ period + (1 | herd), binomial(), unit_scale),
  posterior_of(
    "VerbAgg", r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item), bernoulli(), unit_scale
  )
)
write.csv(results, "brms.csv", row.names = FALSE)
print(packageVersion("brms"))
