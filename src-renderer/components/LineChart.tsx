import 'uplot/dist/uPlot.min.css'
import './LineChart.css'
import { type ReactNode, useEffect, useRef, useState, useSyncExternalStore } from 'react'
import uPlot from 'uplot'

export interface Line {
  label: ReactNode
  /** The name of a colour in tokens.css. */
  colour: string
  /** Draws a dashed line with a dot at each value. Meant for a series with few points. */
  dotted?: boolean
  /** Draws a solid line with a dot at each value. */
  marked?: boolean
}

interface LineChartProps {
  /** What the chart shows, in a sentence, for a screen reader. */
  summary: string
  /** Must keep its identity between renders, or the chart is rebuilt. */
  lines: Line[]
  /** The x values, followed by one array of y values for each line. */
  data: uPlot.AlignedData
  lastStep: number
  /** What the x axis counts. Training steps start at 0, and forecast lead times at 1. */
  xLabel?: 'Step' | 'Lead'
  format: (value: number) => string
  /** Formats the y axis when values are too small for uPlot's labels. Must keep its identity between renders. */
  formatAxis?: (value: number) => string
}

const darkScheme = matchMedia('(prefers-color-scheme: dark)')
function onSchemeChange(listener: () => void) {
  darkScheme.addEventListener('change', listener)
  return () => darkScheme.removeEventListener('change', listener)
}

function options(
  element: HTMLElement,
  lines: Line[],
  range: [number, number],
  format?: (value: number) => string,
): uPlot.Options {
  // A canvas cannot read CSS variables itself.
  const style = getComputedStyle(element)
  const colour = (name: string) => style.getPropertyValue(`--${name}`)
  const axis = { stroke: colour('muted'), font: `12px ${style.fontFamily}`, ticks: { show: false } }
  const wholeSteps = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power))
  return {
    width: element.clientWidth,
    height: element.clientHeight,
    padding: [12, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      x: { time: false, range },
      // When every value is zero, uPlot's default range would be 0 to 100.
      y: { range: (_, min, max) => (min || max ? uPlot.rangeNum(min, max, 0.1, true) : [0, 1]) },
    },
    axes: [
      { ...axis, size: 28, space: 70, incrs: wholeSteps, grid: { show: false } },
      {
        ...axis,
        ...(format && { values: (_, ticks) => ticks.map((tick) => format(tick)) }),
        size: 64,
        gap: 10,
        space: 36,
        grid: { stroke: colour('line'), width: 1 },
      },
    ],
    series: [
      {},
      ...lines.map((line) => ({
        stroke: colour(line.colour),
        width: line.dotted ? 1.5 : 2,
        dash: line.dotted ? [5, 5] : undefined,
        spanGaps: true,
        points: { show: line.dotted ?? line.marked ?? false, size: 8, fill: colour(line.colour) },
      })),
    ],
  }
}

/**
 * A line chart over training steps or lead times. The legend shows the values under the pointer, or else the latest
 * ones.
 */
export function LineChart({ summary, lines, data, lastStep, xLabel = 'Step', format, formatAxis }: LineChartProps) {
  const element = useRef<HTMLDivElement>(null)
  const plot = useRef<uPlot>(null)
  const [hovered, setHovered] = useState<number | null>(null)
  const dark = useSyncExternalStore(onSchemeChange, () => darkScheme.matches)

  useEffect(() => {
    const target = element.current!
    const hooks = { setCursor: [(chart: uPlot) => setHovered(chart.cursor.idx ?? null)] }
    const chart = (plot.current = new uPlot(
      { ...options(target, lines, xLabel === 'Step' ? [0, lastStep] : [0.8, lastStep + 0.2], formatAxis), hooks },
      undefined,
      target,
    ))
    const observer = new ResizeObserver(() => chart.setSize({ width: target.clientWidth, height: target.clientHeight }))
    observer.observe(target)
    return () => {
      observer.disconnect()
      chart.destroy()
    }
  }, [lines, lastStep, xLabel, formatAxis, dark])
  useEffect(() => plot.current!.setData(data), [data, lines, lastStep, xLabel, formatAxis, dark])

  const index = hovered ?? data[0].length - 1
  return (
    <figure className="chart">
      <figcaption className="row loose wrap small">
        {lines.map((line, position) => {
          const value = Array.from(data[position + 1]!.slice(0, index + 1)).findLast((known) => known != null)
          return (
            <span key={position} className="row">
              <span className={line.dotted ? 'swatch dot' : 'swatch'} style={{ background: `var(--${line.colour})` }} />
              <span className="muted">{line.label}</span>
              <span className="strong figures">{value == null ? '–' : format(value)}</span>
            </span>
          )
        })}
        <span className="muted figures at-step">
          {xLabel} {data[0][index] ?? 0}
        </span>
      </figcaption>
      <div ref={element} className="plot" role="img" aria-label={summary} />
    </figure>
  )
}
