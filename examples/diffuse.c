// Heat spreads over a square plate for some steps. Then the heat of each column is added up.
void diffuse(int steps, int n, float (*restrict plate)[n], float (*restrict next)[n], float *restrict columns) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        next[i][j] = (plate[i - 1][j] + plate[i + 1][j] + plate[i][j - 1] + plate[i][j + 1]) / 4;
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) plate[i][j] = next[i][j];
  }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) columns[j] += plate[i][j];
}
