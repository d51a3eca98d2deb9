// Parallel lines: an intercept for each continent, and one slope for all. This
// is model m8.2 of McElreath's Statistical Rethinking (2nd edition).
data {
  int<lower=0> N; // countries
  vector[N] y; // log GDP per person, over its mean
  vector[N] r; // ruggedness, over its maximum
  real r_centre; // the ruggedness at which an intercept is the mean of y
  int<lower=1> J; // continents
  array[N] int<lower=1, upper=J> continent; // each country's, as an index
  real a_mean; // the prior of each a is normal(a_mean, a_sd)
  real<lower=0> a_sd;
  real<lower=0> b_sd; // the prior of b is normal(0, b_sd)
  real<lower=0> sigma_rate; // the prior of sigma is exponential(sigma_rate)
  int<lower=0, upper=1> prior_only; // 1 leaves the likelihood out
}
parameters {
  vector[J] a; // each continent's mean of y where r is r_centre
  real b; // the slope that they share
  real<lower=0> sigma; // sd of y around its mean
}
model {
  // A statement about a vector applies to each of its elements.
  a ~ normal(a_mean, a_sd);
  b ~ normal(0, b_sd);
  sigma ~ exponential(sigma_rate);
  // Indexing by an array gives a vector: a[continent] is each row's intercept.
  if (!prior_only) {
    vector[N] mu = a[continent] + b * (r - r_centre);
    y ~ normal(mu, sigma);
  }
}
generated quantities {
  vector[N] log_lik; // each row's log-likelihood, for WAIC and LOO
  array[N] real y_rep; // a simulated outcome for each row
  {
    // Variables inside these braces are not written out.
    vector[N] mu = a[continent] + b * (r - r_centre);
    for (n in 1 : N) {
      log_lik[n] = normal_lpdf(y[n] | mu[n], sigma);
    }
    y_rep = normal_rng(mu, sigma);
  }
}
