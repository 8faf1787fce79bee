/** The TanStack Query cache of the host's responses. Events from the host keep it up to date. */
import type { AppEvent } from '@contract/channels'
import type { Run, RunDetail } from '@contract/run'
import { notifyManager, onlineManager, QueryClient, queryOptions } from '@tanstack/react-query'
import { call, connection, onEvent } from './connection'

export const queryClient = new QueryClient({
  defaultOptions: { queries: { retry: false }, mutations: { networkMode: 'always' } },
})

// By default a component hears of a change after a timer, which leaves a button that has started work enabled for a
// second press.
notifyManager.setScheduler(queueMicrotask)

// Treat "online" as "connected to the host". The app needs no network, so the browser's online status is irrelevant.
onlineManager.setEventListener((setOnline) => {
  const update = () => setOnline(connection.get() === 'open')
  update()
  return connection.subscribe(update)
})

export const runsQuery = queryOptions({
  queryKey: ['runs'],
  queryFn: async () => (await call('runs.list', {})).runs,
})

/** The number of points to request for a run's charts. It is more than a chart's width in pixels. */
const CHART_POINTS = 2000

export const runQuery = (run: string) =>
  queryOptions({ queryKey: ['run', run], queryFn: () => call('runs.show', { run, points: CHART_POINTS }) })

export const modelsQuery = queryOptions({
  queryKey: ['models'],
  queryFn: async () => (await call('models.list', {})).models,
})

/**
 * Models that other programs have installed on this computer. The key is nested under `models`, so that both lists are
 * invalidated together: adding a model removes it from this one.
 */
export const externalModelsQuery = queryOptions({
  queryKey: ['models', 'elsewhere'],
  queryFn: async ({ signal }) => (await call('models.elsewhere', {}, { signal })).offers,
  staleTime: 60_000,
})

export const catalogueQuery = queryOptions({
  queryKey: ['catalogue'],
  queryFn: async () => (await call('models.catalogue', {})).entries,
  staleTime: Infinity,
})

export const datasetsQuery = queryOptions({
  queryKey: ['datasets'],
  queryFn: async () => (await call('datasets.list', {})).datasets,
})

export const samplesQuery = queryOptions({
  queryKey: ['samples'],
  queryFn: async () => (await call('datasets.samples', {})).samples,
  staleTime: Infinity,
})

export const settingsQuery = queryOptions({ queryKey: ['settings'], queryFn: () => call('settings.show', {}) })

export const apiQuery = queryOptions({ queryKey: ['api'], queryFn: async () => (await call('api.show', {})).server })

export const diagnosisQuery = queryOptions({
  queryKey: ['diagnosis'],
  queryFn: () => call('system.doctor', {}),
  staleTime: Infinity,
})

/** Appends only the points after the last known step, because an event may repeat points that were fetched. */
function append<Point extends { step: number }>(known: Point[], added: Point[]): Point[] {
  const last = known.at(-1)?.step ?? -1
  return [...known, ...added.filter(({ step }) => step > last)]
}

/** Replaces a run in the list, or puts it first if it is new. */
function withRun(runs: Run[], changed: Run): Run[] {
  if (!runs.some(({ run }) => run === changed.run)) return [changed, ...runs]
  return runs.map((run) => (run.run === changed.run ? changed : run))
}

function updateDetail(run: string, change: (detail: RunDetail) => Partial<RunDetail>): void {
  queryClient.setQueryData(runQuery(run).queryKey, (detail) => detail && { ...detail, ...change(detail) })
}

function hasResumedSinceFetch({ run, resumes }: Run): boolean {
  const known = queryClient.getQueryData(runQuery(run).queryKey)
  return known !== undefined && known.resumes.length !== resumes.length
}

/** Whether events have added so many points that the run should be refetched, which downsamples its steps. */
function hasTooManyPoints(run: string): boolean {
  return (queryClient.getQueryData(runQuery(run).queryKey)?.metrics.length ?? 0) > 4 * CHART_POINTS
}

function apply(event: AppEvent): void {
  switch (event.name) {
    case 'run.changed':
      queryClient.setQueryData(runsQuery.queryKey, (runs) => runs && withRun(runs, event.run))
      // Resuming deletes the steps after the run's checkpoint, so the cached ones are out of date.
      if (hasResumedSinceFetch(event.run)) void queryClient.invalidateQueries(runQuery(event.run.run))
      return updateDetail(event.run.run, () => event.run)
    case 'run.measured':
      if (hasTooManyPoints(event.run)) void queryClient.invalidateQueries(runQuery(event.run), { cancelRefetch: false })
      return updateDetail(event.run, ({ metrics, evaluations, samples }) => ({
        metrics: append(metrics, event.metrics),
        evaluations: append(evaluations, event.evaluations),
        samples: append(samples, event.samples),
      }))
    case 'run.removed':
      queryClient.setQueryData(runsQuery.queryKey, (runs) => runs?.filter(({ run }) => run !== event.run))
      return void queryClient.invalidateQueries(runQuery(event.run))
    case 'api.changed':
      return void queryClient.invalidateQueries(apiQuery)
    case 'models.changed':
      return void queryClient.invalidateQueries(modelsQuery)
  }
}

onEvent(apply)
