# Draws streambench's throughput tables as an SVG bar chart.
/vocabulary/ { match($0, /vocabulary [0-9]+/); label[++rows] = substr($0, RSTART + 11, RLENGTH - 11) " distinct words" }
$3 ~ /x$/ && $1 != "disk" { label[++rows] = $1 == "best" ? "best Spark or Flink" : $1; rate[rows] = $2; if ($2 > most) most = $2 }
END {
	printf "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 640 %d' font-family='sans-serif' font-size='13'>\n", 24 * rows + 44
	print "<rect width='100%' height='100%' fill='white'/><text x='10' y='22' font-size='15'>Word count, million words a second</text>"
	for (row = 1; row <= rows; row++) {
		y = 24 * row + 26
		if (!(row in rate)) {
			printf "<text x='10' y='%d' font-weight='bold'>%s</text>\n", y, label[row]
			continue
		}
		width = 410 * rate[row] / most
		printf "<text x='160' y='%d' text-anchor='end'>%s</text><rect x='170' y='%d' width='%.0f' height='17' fill='%s'/><text x='%.0f' y='%d'>%.1f</text>\n",
			y, label[row], y - 13, width, label[row] ~ /millrace/ ? "#1c6fb8" : "#999", width + 176, y, rate[row]
	}
	print "</svg>"
}
