import 'uplot/dist/uPlot.min.css'
import './LineChart.css'
import { type ReactNode, useEffect, useRef, useState, useSyncExternalStore } from 'react'
import uPlot from 'uplot'

export interface Line {
  label: ReactNode
  /** The name of a colour in tokens.css. */
  colour: string
  /** For a line of few values, each of which gets a dot. */
  dotted?: boolean
  /** The same, but the line is solid. */
  marked?: boolean
}

interface LineChartProps {
  /** What the chart shows, in a sentence, for a screen reader. */
  summary: string
  /** Keep it the same array between renders, or the chart is built again. */
  lines: Line[]
  /** The steps, then each line's values. */
  data: uPlot.AlignedData
  lastStep: number
  /** Leads count from 1. */
  along?: 'Step' | 'Lead'
  format: (value: number) => string
  /** For values too small for the axis's own labels. Keep it the same function between renders. */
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
      // uPlot would draw a line of zeros on an axis up to 100.
      y: { range: (_, least, most) => (least || most ? uPlot.rangeNum(least, most, 0.1, true) : [0, 1]) },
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

/** Lines over training steps or lead times. The legend gives the newest values, or those under the pointer. */
export function LineChart({ summary, lines, data, lastStep, along = 'Step', format, formatAxis }: LineChartProps) {
  const element = useRef<HTMLDivElement>(null)
  const plot = useRef<uPlot>(null)
  const [pointed, setPointed] = useState<number | null>(null)
  const dark = useSyncExternalStore(onSchemeChange, () => darkScheme.matches)

  useEffect(() => {
    const target = element.current!
    const hooks = { setCursor: [(chart: uPlot) => setPointed(chart.cursor.idx ?? null)] }
    const chart = (plot.current = new uPlot(
      { ...options(target, lines, along === 'Step' ? [0, lastStep] : [0.8, lastStep + 0.2], formatAxis), hooks },
      undefined,
      target,
    ))
    const observer = new ResizeObserver(() => chart.setSize({ width: target.clientWidth, height: target.clientHeight }))
    observer.observe(target)
    return () => {
      observer.disconnect()
      chart.destroy()
    }
  }, [lines, lastStep, along, formatAxis, dark])
  useEffect(() => plot.current!.setData(data), [data, lines, lastStep, along, formatAxis, dark])

  const index = pointed ?? data[0].length - 1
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
          {along} {data[0][index] ?? 0}
        </span>
      </figcaption>
      <div ref={element} className="plot" role="img" aria-label={summary} />
    </figure>
  )
}
