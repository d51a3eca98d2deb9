// No pooling: each group has its own line, and only sigma is shared. The second
// model of Benjamin Vincent's PyMC example on Simpson's paradox.
data {
  int<lower=0> N; // rows
  vector[N] y;
  vector[N] x;
  int<lower=1> J; // groups
  array[N] int<lower=1, upper=J> group; // each row's, as an index
  real<lower=0> coef_sd; // the prior of each a and b is normal(0, coef_sd)
  real<lower=0> sd_shape; // the prior of sigma is gamma(sd_shape, sd_rate)
  real<lower=0> sd_rate;
  int<lower=0, upper=1> prior_only; // 1 leaves the likelihood out
}
parameters {
  vector[J] a; // each group's mean of y where x is zero
  vector[J] b; // each group's slope
  real<lower=0> sigma; // sd of y around its mean
}
model {
  a ~ normal(0, coef_sd);
  b ~ normal(0, coef_sd);
  sigma ~ gamma(sd_shape, sd_rate);
  // b[group] is each row's slope, and .* multiplies row by row.
  if (!prior_only) {
    vector[N] mu = a[group] + b[group] .* x;
    y ~ normal(mu, sigma);
  }
}
generated quantities {
  vector[N] log_lik; // each row's log-likelihood, for WAIC and LOO
  array[N] real y_rep; // a simulated outcome for each row
  {
    // Variables inside these braces are not written out.
    vector[N] mu = a[group] + b[group] .* x;
    for (n in 1 : N) {
      log_lik[n] = normal_lpdf(y[n] | mu[n], sigma);
    }
    y_rep = normal_rng(mu, sigma);
  }
}
