// rugged_interaction with Student-t errors, whose thick tails let an outlying
// country pull less on its continent's line.
data {
  int<lower=0> N; // countries
  vector[N] y; // log GDP per person, over its mean
  vector[N] r; // ruggedness, over its maximum
  real r_centre; // the ruggedness at which an intercept is the mean of y
  int<lower=1> J; // continents
  array[N] int<lower=1, upper=J> continent; // each country's, as an index
  real<lower=0> nu; // degrees of freedom; the fewer, the thicker the tails
  real a_mean; // the prior of each a is normal(a_mean, a_sd)
  real<lower=0> a_sd;
  real<lower=0> b_sd; // the prior of each b is normal(0, b_sd)
  real<lower=0> sigma_rate; // the prior of sigma is exponential(sigma_rate)
  int<lower=0, upper=1> prior_only; // 1 leaves the likelihood out
}
parameters {
  vector[J] a; // each continent's mean of y where r is r_centre
  vector[J] b; // each continent's slope
  real<lower=0> sigma; // scale of the errors, which is less than their sd
}
model {
  a ~ normal(a_mean, a_sd);
  b ~ normal(0, b_sd);
  sigma ~ exponential(sigma_rate);
  // b[continent] is each row's slope, and .* multiplies row by row.
  if (!prior_only) {
    vector[N] mu = a[continent] + b[continent] .* (r - r_centre);
    y ~ student_t(nu, mu, sigma);
  }
}
generated quantities {
  vector[N] log_lik; // each row's log-likelihood, for WAIC and LOO
  array[N] real y_rep; // a simulated outcome for each row
  {
    // Variables inside these braces are not written out.
    vector[N] mu = a[continent] + b[continent] .* (r - r_centre);
    for (n in 1 : N) {
      log_lik[n] = student_t_lpdf(y[n] | nu, mu[n], sigma);
    }
    y_rep = student_t_rng(nu, mu, sigma);
  }
}
