const narrow = matchMedia("(max-width: 600px)").matches;
const axis = {
  automargin: true, gridcolor: "#eef0f4", zerolinecolor: "#c3cad4", linecolor: "#e1e5eb",
  // On a phone a swipe must scroll the page, not zoom a chart.
  fixedrange: narrow, title: { standoff: 8 },
};
const template = { layout: {
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#566273" },
  margin: { l: 8, r: 8, t: 12, b: 8 },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
  xaxis: { ...axis, showgrid: false, zeroline: false },
  yaxis: { ...axis, exponentformat: "none", separatethousands: true, hoverformat: ",.7~r" },
} };
const config = {
  responsive: true, displaylogo: false, displayModeBar: narrow ? false : "hover",
  modeBarButtons: [["zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
};

// Plotly scales prices to all candles, not to those in view.
function pricesInView(candles, [from, to]) {
  const inView = (prices) => prices.slice(Math.max(0, Math.ceil(from)), Math.max(1, to + 1));
  const low = Math.min(...inView(candles.low)), high = Math.max(...inView(candles.high));
  const margin = 0.06 * (high - low);
  return [low - margin, high + margin];
}

for (const plot of document.querySelectorAll(".plot")) {
  const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
  const candles = data.find((trace) => trace.type === "candlestick");
  if (candles) {
    const [from, to] = layout.xaxis.range;
    if (narrow) layout.xaxis = { ...layout.xaxis, nticks: 2, range: [Math.max(from, to - 60), to] };
    layout.xaxis.fixedrange = false;
    layout.yaxis = { range: pricesInView(candles, layout.xaxis.range), fixedrange: true };
  }
  Plotly.newPlot(plot, data, { ...layout, template }, config);
  if (candles) {
    plot.on("plotly_relayout", (change) => {
      if ("yaxis.range" in change) return;
      Plotly.relayout(plot, { "yaxis.range": pricesInView(candles, plot.layout.xaxis.range) });
    });
  }
}
