#include <functional>
#include <iostream>

namespace shop {
template <typename T> struct Till {
	__attribute__((noinline)) void ring(T price) {
		std::cout << price << std::endl; // line:ring
		total += price;
	}
	T total{};
};

__attribute__((noinline)) static int serve(const std::function<void()> &customer) {
	customer();
	return std::cout.good();
}
} // namespace shop

int main(int argc, char **) {
	shop::Till<int> till;
	return !shop::serve([&] { till.ring(argc); });
}
