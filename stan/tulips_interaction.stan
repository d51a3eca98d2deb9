// An interaction of two numbers: the slope of water is b_water + b_both * shade,
// and that of shade is b_shade + b_both * water. This is model m8.5 of
// McElreath's Statistical Rethinking (2nd edition).
data {
  int<lower=0> N; // plots of tulips
  vector[N] y; // size of the blooms, over its maximum
  vector[N] water; // centred: -1, 0 or 1
  vector[N] shade; // centred likewise
  real a_mean; // the prior of a is normal(a_mean, a_sd)
  real<lower=0> a_sd;
  real<lower=0> b_sd; // the prior of each slope is normal(0, b_sd)
  real<lower=0> sigma_rate; // the prior of sigma is exponential(sigma_rate)
  int<lower=0, upper=1> prior_only; // 1 leaves the likelihood out
}
transformed data {
  // This block runs once, so the product is not formed again at every step.
  vector[N] both = water .* shade;
}
parameters {
  real a; // mean of y at middling water and shade
  real b_water; // slope of water, at middling shade
  real b_shade; // slope of shade, at middling water
  real b_both; // change in either slope per unit of the other predictor
  real<lower=0> sigma; // sd of y around its mean
}
model {
  a ~ normal(a_mean, a_sd);
  b_water ~ normal(0, b_sd);
  b_shade ~ normal(0, b_sd);
  b_both ~ normal(0, b_sd);
  sigma ~ exponential(sigma_rate);
  if (!prior_only) {
    vector[N] mu = a + b_water * water + b_shade * shade + b_both * both;
    y ~ normal(mu, sigma);
  }
}
generated quantities {
  vector[N] log_lik; // each row's log-likelihood, for WAIC and LOO
  array[N] real y_rep; // a simulated outcome for each row
  {
    // Variables inside these braces are not written out.
    vector[N] mu = a + b_water * water + b_shade * shade + b_both * both;
    for (n in 1 : N) {
      log_lik[n] = normal_lpdf(y[n] | mu[n], sigma);
    }
    y_rep = normal_rng(mu, sigma);
  }
}
