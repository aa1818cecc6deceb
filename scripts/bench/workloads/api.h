/* The benchmarks' library: one function, or with -DMANY 5,000 of them. */
#pragma once

/* clang-format off */
#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define HUNDRED(X, n) TEN(X, n##0) TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4) \
                      TEN(X, n##5) TEN(X, n##6) TEN(X, n##7) TEN(X, n##8) TEN(X, n##9)
#define THOUSAND(X, n) HUNDRED(X, n##0) HUNDRED(X, n##1) HUNDRED(X, n##2) HUNDRED(X, n##3) \
                       HUNDRED(X, n##4) HUNDRED(X, n##5) HUNDRED(X, n##6) HUNDRED(X, n##7) \
                       HUNDRED(X, n##8) HUNDRED(X, n##9)
/* clang-format on */

#ifdef MANY
#define FUNCTIONS(X) THOUSAND(X, 0) THOUSAND(X, 1) THOUSAND(X, 2) THOUSAND(X, 3) THOUSAND(X, 4)
#else
#define FUNCTIONS(X) X(one)
#endif

/* Each returns its argument plus one. */
#define DECLARE(name) long api_##name(long value);
FUNCTIONS(DECLARE)
