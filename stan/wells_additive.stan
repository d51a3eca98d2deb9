// Does a household switch wells? A logistic regression in which each predictor
// adds to the log odds (Gelman, Hill and Vehtari, Regression and Other Stories).
data {
  int<lower=0> N; // households
  array[N] int<lower=0, upper=1> y; // 1 if the household switched
  vector[N] dist100; // distance to a safe well, in hundreds of metres
  vector[N] arsenic; // in the household's own well
  vector[N] educ4; // years of education, divided by 4
  real<lower=0> coef_sd; // the prior of a and of each b is normal(0, coef_sd)
  int<lower=0, upper=1> prior_only; // 1 leaves the likelihood out
}
transformed data {
  // This block runs once. X has a column for each predictor.
  matrix[N, 3] X;
  X[ : , 1] = dist100;
  X[ : , 2] = arsenic;
  X[ : , 3] = educ4;
}
parameters {
  real a; // log odds of switching where every predictor is zero
  vector[cols(X)] b; // one slope for each column of X
}
model {
  a ~ normal(0, coef_sd);
  b ~ normal(0, coef_sd);
  if (!prior_only) {
    // The same as y ~ bernoulli_logit(a + X * b), but faster.
    y ~ bernoulli_logit_glm(X, a, b);
  }
}
generated quantities {
  vector[N] log_lik; // each row's log-likelihood, for WAIC and LOO
  array[N] int y_rep; // a simulated outcome for each row
  {
    // Variables inside these braces are not written out.
    vector[N] log_odds = a + X * b;
    for (n in 1 : N) {
      log_lik[n] = bernoulli_logit_lpmf(y[n] | log_odds[n]);
    }
    y_rep = bernoulli_logit_rng(log_odds);
  }
}
