// Scratch arrays as C has them. Each function takes n and m up to 6, and arrays of 512 elements.
void pointer(int n, int m, int a[restrict][8][8], int *restrict t) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j += 2) {
      for (int p = 0; p < m; p++) {
        t[p] = 0;
        for (int s = 0; s < m; s++) t[p] += a[i][j][s] * (s + p);
      }
      for (int p = 0; p < m; p++) a[i][j][p] = t[p];
    }
}
void pointer_to_scalar(int n, int m, int a[restrict][8][8], int *restrict t) {
  for (int i = 0; i < n; i++) {
    *t = 0;
    for (int j = 0; j < m; j++)
      if (a[i][0][j] > *t) *t = a[i][0][j];
    a[i][1][0] = *t;
  }
}
void pointer_to_rows(int n, int m, int a[restrict][8][8], int t[restrict][8]) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++)
      for (int k = 0; k < m; k++) t[j][k] = a[i][j][k];
    for (int j = 0; j < m; j++)
      for (int k = 0; k < m; k++) a[i][j][k] = t[k][j];
  }
}
void recurrence(int n, int m, int a[restrict][8][8], int *restrict t) {
  for (int i = 0; i < n; i++) {
    t[0] = i;
    for (int j = 1; j < m; j++) t[j] = a[i][0][j] + t[j - 1];
    for (int j = m - 1; j >= 0; j--) a[i][0][j] = t[j];
  }
}
void halo(int n, int m, int a[restrict][8][8], int *restrict unused) {
  int t[8];
  for (int i = 0; i < n; i++) {
    t[0] = t[m + 1] = i;
    for (int j = 0; j < m; j++) t[j + 1] = a[i][0][j];
    for (int j = 1; j <= m; j++) a[i][0][j - 1] = t[j - 1] - t[j + 1];
  }
}
void local_square(int n, int m, int a[restrict][8][8], int *restrict unused) {
  int t[8][8];
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++)
      for (int k = 0; k < m; k++) t[j][k] = a[i][j][k];
    for (int j = 0; j < m; j++)
      for (int k = 0; k < m; k++) a[i][j][k] = t[k][j];
  }
}
void counts(int n, int m, int a[restrict][8][8], int *restrict unused) {
  for (int i = 0; i < n; i++) {
    int t[8] = {0};
    for (int j = 0; j < m; j++) t[a[i][0][j] & 7]++;
    for (int j = 0; j < 8; j++) a[i][1][j] = t[j];
  }
}
void variable_length(int n, int m, int a[restrict][8][8], int *restrict unused) {
  for (int i = 0; i < n; i++) {
    int t[m + 1];
    for (int j = 0; j < m; j++) t[j] = a[i][0][j];
    for (int j = 0; j < m; j++) a[i][0][j] = t[m - 1 - j];
  }
}
void three_axes(int n, int m, int a[restrict][8][8], int *restrict t) {
  for (int i = 0; i < n; i++)
    for (int j = 1; j < n; j += 2)
      for (int k = n - 1; k >= 0; k--) {
        for (int p = 0; p < m; p++) t[p] = a[i][j][k] + p;
        for (int p = 0; p < m; p++) a[i][j][k] += p * t[m - 1 - p];
      }
}
void in_time_steps(int n, int m, int a[restrict][8][8], int *restrict t) {
  for (int step = 0; step < n; step++)
    for (int i = step + 1; i < n; i++) {
      for (int j = 0; j <= step; j++) t[j] = a[i][0][j] + a[step][0][j];
      for (int j = 0; j <= step; j++) a[i][0][j] = t[step - j];
    }
}
int shared[8];
void global(int n, int m, int a[restrict][8][8], int *restrict t) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++) shared[j] = a[i][0][j];
    for (int j = 0; j < m; j++) a[i][0][j] = shared[m - 1 - j];
  }
  if (n && m) *t = shared[0];
}
void shrinking_runs(int n, int m, int a[restrict][8][8], int *restrict t) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m - i; j++) {
      *t = a[0][0][j] + i;
      a[0][0][j] = *t * 3;
    }
}
void equal_runs(int n, int m, int a[restrict][8][8], int *restrict t) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      *t = a[0][0][j] + i;
      a[0][0][j] = *t * 3;
    }
}

// In these the iterations of i must share.
void shared_before_start(int n, int m, int a[restrict][8][8], int *restrict t) {
  for (int i = 0; i < n; i++) {
    for (int j = 1; j <= m; j++) t[j] = a[i][0][j];
    for (int j = 1; j <= m; j++) a[i][0][j] = t[j - 1];
  }
}
void shared_by_alias(int n, int m, int a[][8][8], int *t) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++) t[j] = a[i][0][j];
    for (int j = 0; j < m; j++) a[i][0][j] = t[m - 1 - j];
  }
}
void shared_shrinking(int n, int m, int a[restrict][8][8], int *restrict t) {
  for (int i = 0; i < n; i++) {
    for (int j = i; j < m; j++) t[j] = a[i][0][j];
    for (int j = i; j < m; j++) a[i][0][j] = t[m - 1 - j + i];
  }
}
void shared_by_wrapping(int n, int m, int a[restrict][8][8], int *restrict unused) {
  int t[512];
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < (signed char)m; j++) t[j] = i;
    for (int j = 0; j < m; j++) a[i][0][0] = t[j] - a[i][0][0];
  }
}
void shared_by_data(int n, int m, int a[restrict][8][8], int *restrict t) {
  for (int i = 0; i < n; i++) {
    if (a[i][0][0] & 1) *t = i;
    a[i][1][0] = *t;
  }
}
void shared_if_empty(int n, int m, int a[restrict][8][8], int *restrict unused) {
  int t[2] = {7, 7};
  for (int i = 0; i < n; i++) {
    for (int j = i; j < m; j++) t[m & 1] = a[i][0][j];
    a[i][1][0] = t[m & 1];
  }
}
void shared_with_later_read(int n, int m, int a[restrict][8][8], int *restrict unused) {
  int t[2] = {7, 7};
  for (int i = 0; i < n; i++)
    if (a[i][0][0] & 1) a[i][1][0] = (t[m & 1] = i, t[m & 1] + 1);
  a[0][2][0] = t[0];
}
