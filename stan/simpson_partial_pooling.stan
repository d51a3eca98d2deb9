// Partial pooling: each group has its own line, drawn from a population of lines
// whose mean and spread are estimated too. The third model of Benjamin Vincent's
// PyMC example on Simpson's paradox. Sample it with adapt_delta at 0.999.
data {
  int<lower=0> N; // rows
  vector[N] y;
  vector[N] x;
  int<lower=1> J; // groups
  array[N] int<lower=1, upper=J> group; // each row's, as an index
  real<lower=0> coef_sd; // the prior of a_bar and b_bar is normal(0, coef_sd)
  real<lower=0> sd_shape; // the prior of each sd is gamma(sd_shape, sd_rate)
  real<lower=0> sd_rate;
  int<lower=0, upper=1> prior_only; // 1 leaves the likelihood out
}
parameters {
  real a_bar; // the population's mean intercept
  real b_bar; // and its mean slope
  real<lower=0> sd_a; // how much intercepts differ between groups
  real<lower=0> sd_b; // and how much slopes do
  vector[J] a; // each group's intercept
  vector[J] z; // each group's slope less b_bar, in units of sd_b
  real<lower=0> sigma; // sd of y around its mean
}
transformed parameters {
  // The slopes are much alike, so sd_b may be near zero. Sampled directly, they
  // would then be squeezed into a funnel, where the sampler diverges. z keeps
  // its width whatever sd_b is: this is the non-centred form.
  vector[J] b = b_bar + sd_b * z;
}
model {
  a_bar ~ normal(0, coef_sd);
  b_bar ~ normal(0, coef_sd);
  sd_a ~ gamma(sd_shape, sd_rate);
  sd_b ~ gamma(sd_shape, sd_rate);
  sigma ~ gamma(sd_shape, sd_rate);
  // The data tell the intercepts well apart, so they can be sampled directly.
  a ~ normal(a_bar, sd_a);
  z ~ std_normal(); // so b ~ normal(b_bar, sd_b)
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
