/** The formats that rows can be saved in, each named by its extension. */
export const tableFormats = ['csv', 'tsv', 'xlsx', 'jsonl', 'json', 'parquet'] as const
export type TableFormat = (typeof tableFormats)[number]
